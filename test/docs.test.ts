import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';

const filesIn = (folder: string, name: RegExp): string[] =>
  readdirSync(folder, { withFileTypes: true }).flatMap((entry) => {
    const path = join(folder, entry.name);
    if (entry.isDirectory()) return entry.name === 'node_modules' ? [] : filesIn(path, name);
    return name.test(entry.name) ? [path] : [];
  });

const read = (file: string): string => readFileSync(file, 'utf8');

/** A page without its code blocks, where a comment would pass for a heading. */
const proseOf = (page: string): string => read(page).replace(/^ *```[\s\S]*?^ *```/gm, '');

/** As GitHub makes them from headings. */
const anchorsOf = (page: string): string[] =>
  (proseOf(page).match(/(?<=^#+ ).*/gm) ?? []).map((heading) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );

function isDead(link: string, from: string): boolean {
  const [path, anchor] = link.split('#');
  const target = path ? join(dirname(from), path) : from;
  return !existsSync(target) || (anchor !== undefined && !anchorsOf(target).includes(anchor));
}

const linksIn = (page: string): string[] => proseOf(page).match(/(?<=\]\()(?!\w+:)[^)\s]+/g) ?? [];

const docs = filesIn('docs', /\.md$/);
const pages = ['README.md', 'CHANGELOG.md', ...docs, ...filesIn('test/fixtures', /^README\.md$/)];
const code = ['bench', 'charts', 'collector-config', 'examples', 'presets', 'scripts', 'src', 'test'].flatMap(
  (folder) => filesIn(folder, /\.(tsx?|mjs|py|sh|yaml|txt)$/),
);

const named = (files: string[], pattern: RegExp): { file: string; path: string }[] =>
  files.flatMap((file) => (read(file).match(pattern) ?? []).map((path) => ({ file, path })));

test('a link is dead if its file or its heading is missing', () => {
  expect(isDead('quickstart.md#1-install', 'docs/concepts.md')).toBe(false);
  expect(isDead('gone.md', 'docs/concepts.md')).toBe(true);
  expect(isDead('#gone', 'docs/concepts.md')).toBe(true);
  expect(isDead('#tracingpy', 'docs/quickstart.md')).toBe(true);
});

test('every relative link in the docs leads to a file, and to a heading if it names one', () => {
  const dead = pages.flatMap((page) =>
    linksIn(page)
      .filter((link) => isDead(link, page))
      .map((link) => `${page}: ${link}`),
  );
  expect(dead).toEqual([]);
});

test('every page and heading that a message or a comment names exists', () => {
  const mentions = named([...pages, ...code], /(?<![\w/.-])docs\/[\w/-]+\.md(?:#[\w-]+)?/g);
  expect(mentions.filter(({ path }) => isDead(path, 'README.md'))).toEqual([]);
});

test('every source path that the docs or the source name exists', () => {
  const mentions = named([...pages, ...filesIn('src', /\.tsx?$/)], /(?<![\w/.-])src\/[\w/.-]*\w/g);
  expect(mentions.filter(({ path }) => !existsSync(path))).toEqual([]);
});

test('the README leads to every page', () => {
  const linked = linksIn('README.md').map((link) => link.split('#')[0]);
  expect(docs.filter((page) => !linked.includes(page))).toEqual([]);
});
