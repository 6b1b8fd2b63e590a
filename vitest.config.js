// The long time-out is for tests that start processes on a busy machine; no test measures speed.
export default { test: { include: ['test/**/*.test.ts'], testTimeout: 120_000, hookTimeout: 120_000 } };
