// Compiles src into dist, installing the dependencies first on a fresh clone.
import { spawnSync } from 'node:child_process';
import { chmodSync, copyFileSync, existsSync, rmSync } from 'node:fs';

function run(command) {
  if (spawnSync(command, { shell: true, stdio: ['ignore', 2, 2] }).status !== 0) process.exit(1);
}

if (!existsSync('node_modules/typescript')) run('npm ci --ignore-scripts --include=dev');
rmSync('dist', { recursive: true, force: true });
run('node node_modules/typescript/bin/tsc');
copyFileSync('src/report/page.css', 'dist/report/page.css');
chmodSync('dist/cli/main.js', 0o755);
