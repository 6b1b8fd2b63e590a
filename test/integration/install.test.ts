// The package as a user gets it: installed outside the checkout, with none of the checkout's node_modules.
import { execFile } from 'node:child_process';
import { cpSync, existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { promisify } from 'node:util';
import { Client } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { corpus } from '../support/corpus.js';
import { launch, listen, postSpans, toolPath, whileAlive } from '../support/processes.js';
import { hex, request, stuckRun } from '../support/spans.js';

const INSTALL_MS = 900_000;
const LISTING = '<ListBucketResult><Contents><Key>a</Key><Size>1</Size></Contents></ListBucketResult>';

const root = mkdtempSync(join(tmpdir(), 'agent-fsm-install-'));
const stuck = join(root, 'stuck.json');
const run = async (cwd, command, ...args) => (await promisify(execFile)(command, args, { cwd })).stdout;

function copyOf(folder, names) {
  for (const name of names) cpSync(name, join(root, folder, name), { recursive: true });
  return join(root, folder);
}

/** It packs the checkout's build. Packing would build again, under the other tests' feet, so the copy has no scripts. */
async function tarball() {
  const copy = copyOf('packed', ['package.json', '.gitignore', 'dist', 'presets']);
  await run(copy, 'npm', 'pkg', 'delete', 'scripts');
  return join(copy, (await run(copy, 'npm', 'pack', '--silent')).trim());
}

/** The repository has no build, so npm has to make one. */
async function gitUrl() {
  const sources = ['package.json', 'package-lock.json', '.gitignore', 'tsconfig.json', 'scripts', 'src', 'presets'];
  const copy = copyOf('repository', sources);
  const author = ['-c', 'user.name=test', '-c', 'user.email=test@example.com', '-c', 'commit.gpgsign=false'];
  for (const args of [['init'], ['add', '.'], [...author, 'commit', '-m', 'Add the sources']])
    await run(copy, 'git', ...args);
  return `git+${pathToFileURL(copy)}`;
}

const SOURCES = { tarball, git: gitUrl };
const installed = (source, ...path) => join(root, source, 'node_modules', ...path);
const binOf = (source) => installed(source, '.bin', 'agent-fsm');

beforeAll(async () => {
  writeFileSync(stuck, JSON.stringify(request(stuckRun('t'))));
  const install = async ([source, specOf]) => {
    const project = join(root, source);
    mkdirSync(project);
    writeFileSync(join(project, 'package.json'), '{}');
    await run(project, 'npm', 'install', '--prefer-offline', '--no-audit', '--no-fund', await specOf());
  };
  await Promise.all(Object.entries(SOURCES).map(install));
}, INSTALL_MS);
afterAll(() => rmSync(root, { recursive: true, force: true }));

describe.each(Object.keys(SOURCES))('installed from %s', (source) => {
  const agentFsm = (...args) => run(join(root, source), binOf(source), ...args);

  test('problems finds the loop in a file', async () => {
    const { problems } = JSON.parse(await agentFsm('problems', '--json', stuck));
    expect(problems).toMatchObject([{ finding: 'loop', runs: 1 }]);
  });

  test('report draws its machine and its plots', async () => {
    const [spans, page] = ['spans.jsonl', 'report.html'].map((name) => join(root, source, name));
    const lines = corpus(30).map((each) => JSON.stringify(each.request));
    writeFileSync(spans, lines.join('\n'));
    await agentFsm('report', spans, '-o', page);
    const html = readFileSync(page, 'utf8');
    expect(html).toMatch(/<svg[^>]* class="machine/);
    expect(html).toMatch(/<svg[^>]* aria-label="Fitness by training runs/);
  });

  test('serve scores spans, and has its database and its console', async () => {
    const service = launch(binOf(source), ['serve', '--listen', '127.0.0.1:0']);
    const url = await whileAlive(service, () => /"url":"([^"]+)"/.exec(service.stderr)?.[1]);
    expect((await postSpans(url, readFileSync(stuck))).status).toBe(200);
    const get = (path) => fetch(url + path);
    expect(await (await get(`/v1/runs/${hex('t', 32)}`)).json()).toMatchObject({ steps: 6, alarm: true });
    await whileAlive(service, async () => (await get('/v1/problems')).ok);
    expect((await (await get('/v1/problems')).json()).problems).toMatchObject([{ finding: 'loop' }]);
    expect([(await get('/')).status, (await get('/console/console.js')).status]).toEqual([200, 200]);
    expect(await service.stop()).toBe(0);
  });
});

test("the image's Node takes the flags of its entry point, also on the service's threads", async () => {
  const image = readFileSync('Dockerfile', 'utf8');
  expect(image).toContain('FROM node:24-slim\n');
  const [, ...args] = JSON.parse(
    /^ENTRYPOINT (.+)/m.exec(image)[1].replace('/app', installed('tarball', 'otel-agent-fsm')),
  );
  const env = { NODE_OPTIONS: /NODE_OPTIONS=(.+)/.exec(image)[1] };
  const service = launch(
    toolPath('conda-tool', 'nodejs=24.16.0', 'node'),
    [...args, 'serve', '--listen', '127.0.0.1:0'],
    env,
  );
  const url = await whileAlive(service, () => /"url":"([^"]+)"/.exec(service.stderr)?.[1]);
  expect((await postSpans(url, readFileSync(stuck))).status).toBe(200);
  await whileAlive(service, async () => (await fetch(`${url}/v1/problems`)).ok);
  expect(await service.stop()).toBe(0);
});

test('the MCP server runs from its bundle', async () => {
  const client = new Client({ name: 'test', version: '1' });
  await client.connect(new StdioClientTransport({ command: binOf('tarball'), args: ['mcp', stuck] }));
  onTestFinished(() => client.close());
  expect(JSON.stringify(await client.callTool({ name: 'list_problems', arguments: {} }))).toContain('loop');
});

test('what is bundled is not installed, and keeps its licence', () => {
  const notices = readFileSync(installed('tarball', 'otel-agent-fsm/dist/THIRD-PARTY-NOTICES.txt'), 'utf8');
  for (const name of ['@observablehq/plot', 'd3-scale', 'linkedom', 'preact', '@modelcontextprotocol/server']) {
    expect(existsSync(installed('tarball', name)), name).toBe(false);
    expect(notices.split(/={80}\n\n/).find((each) => each.startsWith(`${name} `))).toMatch(/Copyright/);
  }
});

describe('without the optional packages', () => {
  async function failure(args, env) {
    const unset = Object.keys(process.env).filter((name) => name.startsWith('AWS_'));
    const own = { ...Object.fromEntries(unset.map((name) => [name, undefined])), AWS_EC2_METADATA_DISABLED: 'true' };
    const command = launch(binOf('tarball'), args, { ...own, ...env });
    expect(await new Promise((resolve) => command.child.on('close', resolve))).toBe(1);
    return command.stderr;
  }

  test('a bucket is still listed, and one that refuses names the package for profiles and roles', async () => {
    const bucket = createServer(({ url }, response) => response.writeHead(url.includes('?') ? 200 : 403).end(LISTING));
    const env = { AWS_ENDPOINT_URL: `http://127.0.0.1:${await listen(bucket)}` };
    expect(await failure(['problems', 's3://spans'], env)).toMatch(
      /s3:\/\/spans\/a.* 403.*"npm install @aws-sdk\/credential-provider-node"/,
    );
  });

  test('a worker for MSK names the signer', async () => {
    const env = { AGENT_FSM_KAFKA_SASL_MECHANISM: 'aws-msk-iam', AGENT_FSM_KAFKA_SASL_REGION: 'eu-west-1' };
    const args = ['serve', '--listen', '127.0.0.1:0', '--brokers', `127.0.0.1:${await listen(createServer())}`];
    expect(await failure(args, env)).toContain('"npm install aws-msk-iam-sasl-signer-js"');
  });
});
