// Follows docs/quickstart.md in a shell, as a reader would. Only the port, and where packages come from, differ.
import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { freePort, launch, scratch, toolPath, whileAlive } from '../support/processes.js';
import { AGENTS, installAgents } from './agents/install.js';

const LANGUAGES = ['Python', 'TypeScript'];

/** The page's code blocks, without those under the other language's heading. */
function blocksFor(language, port) {
  const page = readFileSync('docs/quickstart.md', 'utf8').replaceAll('4318', String(port));
  return page
    .split(/^#{2,3} /m)
    .filter((section) => !LANGUAGES.some((other) => other !== language && section.startsWith(`${other}\n`)))
    .flatMap((section) => [...section.matchAll(/^```(\w+)\n([\s\S]*?)^```/gm)])
    .map(([, kind, code]) => ({ kind, code }));
}

/** Shell functions that give `pip` and `npm` the versions that the other tests have pinned. Each has its own folder. */
const INSTALLERS = {
  Python(home) {
    const [uv, venv] = [toolPath('conda-tool', 'uv=0.9.7', 'uv'), join(home, 'venv')];
    execFileSync(uv, ['venv', '--quiet', '--python', 'python3', venv]);
    return `PATH=${venv}/bin:$PATH
      pip() { HOME=${process.env.HOME} ${uv} pip "$@" --python ${venv} --constraint ${resolve(AGENTS, 'requirements.txt')}; }
      npm() { :; }`;
  },
  TypeScript() {
    installAgents();
    // Node 20 cannot run TypeScript.
    return `PATH=${dirname(toolPath('conda-tool', 'nodejs=24.16.0', 'node'))}:$PATH
      npm() { case $1 in install | link) ;; *) command npm "$@" ;; esac; }`;
  },
};

/** Links just the packages that the page's `npm install` names, so that one which it leaves out cannot be imported. */
function linkPackages(code, folder) {
  const packages = /^npm install "\$FSM" ((?:.*\\\n)*.*)/m.exec(code)?.[1].match(/[^\s\\]+/g);
  if (!packages) return;
  const link = (name, source) => {
    const path = join(folder, 'node_modules', name);
    mkdirSync(dirname(path), { recursive: true });
    symlinkSync(source, path);
  };
  link('otel-agent-fsm', resolve('.'));
  for (const each of packages) {
    // Without versions, npm takes packages of OpenTelemetry's SDK 2 and 3 together, and cannot resolve them.
    const [name, range] = each.split(/(?<=.)@/);
    const source = [AGENTS, '.'].map((root) => resolve(root, 'node_modules', name)).find(existsSync);
    const { version } = JSON.parse(readFileSync(join(source, 'package.json'), 'utf8'));
    expect(version.startsWith(`${range}.`), `${each} is tested at ${version}`).toBe(true);
    link(name, source);
  }
}

/** Opens a shell, and gives a function that runs commands in it. */
function openShell(env) {
  const shell = launch('bash', [], env);
  // At the end of its input, the shell stops what it left in the background.
  shell.child.stdin.write(`trap 'kill $(jobs -p); wait' EXIT\n`);
  onTestFinished(() => new Promise((closed) => shell.child.once('close', closed).stdin.end()));
  return async (code) => {
    Object.assign(shell, { stdout: '', stderr: '' });
    shell.child.stdin.write(`status=0; trap 'status=$?' ERR\n${code}\necho "status $status"\n`);
    const status = await whileAlive(shell, () => /^status (\d+)$/m.exec(shell.stdout)?.[1]);
    return { status: Number(status), stdout: shell.stdout, stderr: shell.stderr };
  };
}

test.each(LANGUAGES)(
  'the quickstart leads a %s agent to a problem, a rule and a guard',
  { timeout: 600_000 },
  async (language) => {
    const { folder: home, file } = scratch();
    const shop = file('shop');
    const installers = INSTALLERS[language](home);
    writeFileSync(file('agent-fsm'), `#!/bin/sh\nexec ${process.execPath} ${resolve('dist/cli/main.js')} "$@"\n`, {
      mode: 0o755,
    });
    const run = openShell({
      HOME: home,
      PATH: `${home}:${process.env.PATH}`,
      PYDANTIC_AI_NO_VERSION_CHECK: '1',
      npm_config_update_notifier: 'false',
    });
    await run(installers);
    const logged = (words) => run(`until grep -qs '${words}' serve.log; do kill -0 $SERVE || exit; sleep 0.05; done`);

    const shown = [];
    for (const { kind, code } of blocksFor(language, await freePort())) {
      if (kind === 'sh') {
        linkPackages(code, shop);
        const { status, stderr } = await run(code);
        expect(status, code + stderr).toBe(0);
        // A reader takes longer to get to the next step than the service does.
        if (code.includes('agent-fsm serve')) await logged('"url"');
        if (code.includes('kill -HUP')) await logged('settings reloaded');
      } else if (kind === 'console') {
        const [command, ...lines] = code.trimEnd().split('\n');
        const { status, stdout, stderr } = await run(command.slice('$ '.length));
        expect(status, command + stderr).toBe(command.includes('rules test') ? 2 : 0);
        for (const line of lines) expect(stdout).toContain(line.replace(/…$/, ''));
        shown.push(...lines);
      } else {
        const [, name] = /^(?:#|\/\/) (\S+)\n/.exec(code);
        writeFileSync(join(shop, name), code);
      }
    }
    expect(shown.join('\n')).toMatch(
      /repeated_write.*would have flagged.*A colleague has to approve.*rule large-refund/s,
    );
  },
);
