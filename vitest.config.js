import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join, resolve } from 'node:path';

// A file that replaces a module needs its own copy of the others, loaded through Vite.
const mocking = readdirSync('test')
  .filter((name) => name.endsWith('.test.ts'))
  .map((name) => `test/${name}`)
  .filter((path) => readFileSync(path, 'utf8').includes('vi.mock('));

const modified = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;
const builtAt = modified('dist/cli/main.js');
const isBuilt = readdirSync('src', { recursive: true }).every((name) => modified(join('src', name)) < builtAt);

// Vite puts a getter before every import, which slows hot code. So while dist is up to date, Node loads that in place of src.
const fromDist = isBuilt &&
  process.argv.includes('run') && {
    resolve: { alias: [{ find: /^(?:\.\.\/)+src\//, replacement: `${resolve('dist')}/` }] },
  };

// The long time-out is for tests that start processes on a busy machine; no test measures speed.
export default {
  test: {
    testTimeout: 120_000,
    hookTimeout: 120_000,
    restoreMocks: true,
    // Services make their storage key here, and leave the developer's own alone.
    env: { XDG_CONFIG_HOME: resolve('node_modules/.cache/config') },
    server: { deps: { external: [/\/dist\//] } },
    projects: [
      {
        extends: true,
        ...fromDist,
        test: {
          name: 'unit',
          include: ['test/*.test.ts'],
          exclude: mocking,
          isolate: false,
          globalSetup: builtAt ? 'test/support/bundle.mjs' : [],
        },
      },
      { extends: true, test: { name: 'mocking', include: mocking } },
      { extends: true, ...fromDist, test: { name: 'integration', include: ['test/integration/*.test.ts'] } },
    ],
  },
};
