import { execFileSync } from 'node:child_process';

export const AGENTS = 'test/integration/agents';

/** Test files run in parallel, so the first to get the lock installs the frameworks for all. */
export function installAgents() {
  const stamp = 'node_modules/.installed-lock.json';
  const install = `npm ci --ignore-scripts --loglevel=error && cp package-lock.json ${stamp}`;
  execFileSync('flock', ['package.json', 'sh', '-c', `cmp -s package-lock.json ${stamp} || (${install})`], {
    cwd: AGENTS,
  });
}
