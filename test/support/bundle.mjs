// The unit tests start the command hundreds of times, and each start and each of its threads loads hundreds of modules.
// As a bundle, the same built code starts in half the time. The integration tests run it as it is shipped.
import { mkdirSync, mkdtempSync, readdirSync, rmSync, symlinkSync } from 'node:fs';
import { join, relative, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { build } from 'rolldown';

const DIST = resolve('dist');
const ENTRY = /^cli\/(?:main|program)\.js$|thread\.js$/;
/** These libraries load at every start, and read no file of their own. */
const BUNDLED =
  /^(?:zod|yaml|hono|@hono|unbash|@bufbuild\/re2|csv-parse|protobufjs|prom-client|pino|commander)(?:\/|$)/;

/** Gives the tests the bundle's main script as `command`, and removes it after them. */
export default async function setup(project) {
  mkdirSync('node_modules/.cache', { recursive: true });
  const root = mkdtempSync(resolve('node_modules/.cache/command-'));
  const dir = join(root, 'dist');
  const entries = readdirSync(DIST, { recursive: true }).filter((name) => ENTRY.test(name));
  await build({
    input: Object.fromEntries(entries.map((name) => [name.replace(/\.js$/, ''), join(DIST, name)])),
    platform: 'node',
    external: (id, importer) => Boolean(importer?.startsWith(DIST)) && /^[@\w]/.test(id) && !BUNDLED.test(id),
    plugins: [
      {
        // Modules find threads and other files by their own place, which a bundle would change.
        name: 'own-place',
        transform: {
          filter: { id: `${DIST}/**`, code: 'import.meta.url' },
          handler: (code, id) =>
            code.replaceAll('import.meta.url', JSON.stringify(pathToFileURL(join(dir, relative(DIST, id))))),
        },
      },
    ],
    output: { dir },
  });
  mkdirSync(join(dir, 'ui'), { recursive: true });
  for (const path of ['package.json', 'presets', 'dist/ui/bundle']) symlinkSync(resolve(path), join(root, path));
  project.provide('command', join(dir, 'cli/main.js'));
  return () => rmSync(root, { recursive: true });
}
