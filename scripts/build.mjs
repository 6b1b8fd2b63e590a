// Compiles src into dist, installing the dependencies first on a fresh clone.
import { execSync } from 'node:child_process';
import { chmodSync, existsSync, rmSync } from 'node:fs';

const run = (command) => execSync(command, { stdio: ['ignore', process.stderr, process.stderr] });

if (!existsSync('node_modules/typescript')) run('npm ci --ignore-scripts --include=dev');
rmSync('dist', { recursive: true, force: true });
run('node node_modules/typescript/bin/tsc');
chmodSync('dist/cli/main.js', 0o755);
