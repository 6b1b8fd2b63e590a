import { resolve } from 'node:path';

// The long time-out is for tests that start processes on a busy machine; no test measures speed.
export default {
  test: {
    include: ['test/**/*.test.ts'],
    testTimeout: 120_000,
    hookTimeout: 120_000,
    // Services make their storage key here, and leave the developer's own alone.
    env: { XDG_CONFIG_HOME: resolve('node_modules/.cache/config') },
  },
};
