import { readdirSync, readFileSync } from 'node:fs';
import { resolve } from 'node:path';

// Loading the source afresh for each file takes a tenth of the run, so only files that replace something get that.
const replacing = readdirSync('test')
  .filter((name) => name.endsWith('.test.ts'))
  .map((name) => `test/${name}`)
  .filter((path) => /\bvi\.\w+\(/.test(readFileSync(path, 'utf8')));

// The long time-out is for tests that start processes on a busy machine; no test measures speed.
export default {
  test: {
    testTimeout: 120_000,
    hookTimeout: 120_000,
    // Services make their storage key here, and leave the developer's own alone.
    env: { XDG_CONFIG_HOME: resolve('node_modules/.cache/config') },
    projects: [
      { extends: true, test: { name: 'shared', include: ['test/*.test.ts'], exclude: replacing, isolate: false } },
      { extends: true, test: { name: 'isolated', include: [...replacing, 'test/integration/*.test.ts'] } },
    ],
  },
};
