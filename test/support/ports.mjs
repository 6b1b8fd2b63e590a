import { once } from 'node:events';
import { createServer } from 'node:net';

// Below the range that the system gives to outgoing connections, any of which could take a port before its server binds it.
const [FIRST, BLOCK, BLOCKS] = [20_000, 300, 40];
const block = Number(process.env.VITEST_POOL_ID ?? 0) % BLOCKS;
let taken = process.pid;

/** A loopback port that nothing listens on. Test files that run side by side draw from different blocks. */
export async function freePort() {
  for (let tries = 0; tries < BLOCK; tries++) {
    const port = FIRST + BLOCK * block + (taken++ % BLOCK);
    const server = createServer();
    const listening = await once(server.listen(port, '127.0.0.1'), 'listening').catch(() => false);
    if (listening) return once(server.close(), 'close').then(() => port);
  }
  throw new Error('no free port');
}
