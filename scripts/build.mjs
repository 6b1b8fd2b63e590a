// Compiles src into dist and makes its bundles, installing the dependencies first on a fresh clone.
import { spawnSync } from 'node:child_process';
import { chmodSync, copyFileSync, existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { posix, sep } from 'node:path';

function run(command) {
  if (spawnSync(command, { shell: true, stdio: ['ignore', 2, 2] }).status !== 0) process.exit(1);
}

// Under `npm install --global`, npm hands that setting down to its scripts.
if (!['typescript', 'preact'].every((name) => existsSync(`node_modules/${name}`)))
  run('npm ci --ignore-scripts --include=dev --global=false');
rmSync('dist', { recursive: true, force: true });
// Types are checked by `npm run lint`.
run('node node_modules/typescript/bin/tsc --noCheck');
chmodSync('dist/cli/main.js', 0o755);

const { build } = await import('rolldown');
const BUNDLE = 'dist/ui/bundle';
const SCRIPTS = { report: 'report/browser', console: 'console/browser', drawing: 'picture/drawing' };
// Graphviz is large, so the console loads it only when it has a machine to draw.
const isDrawing = (id, importer) => Boolean(importer) && id.endsWith('/drawing.js');
const pages = await build(
  Object.entries(SCRIPTS).map(([name, source]) => ({
    input: `dist/ui/${source}.js`,
    plugins: [
      {
        name: 'drawing',
        resolveId: (...given) => (isDrawing(...given) ? { id: './drawing.js', external: 'absolute' } : null),
      },
    ],
    output: { file: `${BUNDLE}/${name}.js`, minify: true },
  })),
);
copyFileSync('src/ui/components/styles.css', `${BUNDLE}/styles.css`);
copyFileSync('src/ui/console/index.html', `${BUNDLE}/index.html`);

// What dist imports from a devDependency is bundled into dist/vendor, since those packages install many times what runs.
const { dependencies, devDependencies, peerDependencies } = JSON.parse(readFileSync('package.json', 'utf8'));
const packageOf = (specifier) => /^(?:@[^/]+\/)?[^/]*/.exec(specifier)[0];
const isInstalled = (specifier) => packageOf(specifier) in { ...dependencies, ...peerDependencies };
const vendored = {};
for (const name of readdirSync('dist', { recursive: true })) {
  const file = posix.join('dist', ...name.split(sep));
  if (!file.endsWith('.js') || file.startsWith(BUNDLE)) continue;
  const code = readFileSync(file, 'utf8').replace(/(?<=\bfrom ['"]|\bimport\(['"])[^'"]+/g, (specifier) => {
    if (!Object.hasOwn(devDependencies, packageOf(specifier)) || isInstalled(specifier)) return specifier;
    const entry = specifier.replace('@', '').replaceAll('/', '-');
    vendored[entry] = specifier;
    return posix.relative(posix.dirname(file), `dist/vendor/${entry}.js`);
  });
  writeFileSync(file, code);
}
const vendor = await build({
  input: vendored,
  platform: 'node',
  // linkedom uses canvas only where that is installed.
  external: (id) => isInstalled(id) || id === 'canvas',
  output: { dir: 'dist/vendor', minify: true },
});

function noticeOf(folder) {
  const { name, version, license } = JSON.parse(readFileSync(`${folder}/package.json`, 'utf8'));
  const texts = readdirSync(folder).filter((file) => /^(?:licen[cs]e|notice|copying)/i.test(file));
  return [`${name} ${version} (${license})`, ...texts.map((file) => readFileSync(`${folder}/${file}`, 'utf8'))];
}

const modules = [...pages, vendor].flatMap(({ output }) => output.flatMap(({ moduleIds = [] }) => moduleIds));
const folders = modules.flatMap((id) => /^.*node_modules[\\/](?:@[^\\/]+[\\/])?[^\\/]+/.exec(id) ?? []);
const notices = [...new Set(folders)].sort().map((folder) => noticeOf(folder).join('\n\n'));
writeFileSync('dist/THIRD-PARTY-NOTICES.txt', notices.join(`\n\n${'='.repeat(80)}\n\n`));
