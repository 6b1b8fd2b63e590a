import { spawnSync } from 'node:child_process';
import { expect, onTestFinished, test } from 'vitest';
import { parse, parseAllDocuments } from 'yaml';
import { startBroker } from '../support/broker.mjs';
import { certificate } from '../support/certificates.js';
import { freePort, launch, scratch, serve, sink, toolPath, until, whileAlive } from '../support/processes.js';
import { request, tool, verdictOf } from '../support/spans.js';

const CHART = 'charts/agent-fsm';
const run = (tool, args, input) => spawnSync(toolPath('conda-tool', ...tool), args, { encoding: 'utf8', input });
const helm = (command, values, ...args) =>
  run(
    ['kubernetes-helm=4.2.0', 'helm'],
    [command, ...args, CHART, '--values', scratch().file('values.yaml', JSON.stringify(values))],
  );
const render = (values) => helm('template', values, 'test');

const EXTRAS = {
  serviceAccountName: 'reader',
  env: { AWS_EC2_METADATA_DISABLED: true },
  secretEnv: { AGENT_FSM_API_TOKEN: { name: 'tokens', key: 'api' } },
  secretFiles: ['certificates'],
  files: { 'machine.yaml': 'states:\n  ALL: { symbols: ["*"] }\n' },
  serviceMonitor: { enabled: true, authorization: { credentials: { name: 'agent-fsm', key: 'reader' } } },
  prometheusRule: { enabled: true },
  dashboard: { enabled: true },
};
const embedded = (url = 'http://backend:4318') => ({ config: { export: { url }, limits: { spans: 2_000_000 } } });
const kafka = (broker = 'kafka:9092', url = undefined) => ({
  mode: 'kafka',
  replicas: 3,
  config: { kafka: { brokers: [broker] }, export: { url } },
});

/** Stand-ins for the Prometheus Operator's definitions: they take any spec. */
const definitionOf = (kind) => ({
  apiVersion: 'apiextensions.k8s.io/v1',
  kind: 'CustomResourceDefinition',
  metadata: { name: `${kind.toLowerCase()}s.monitoring.coreos.com` },
  spec: {
    group: 'monitoring.coreos.com',
    scope: 'Namespaced',
    names: { kind, plural: `${kind.toLowerCase()}s` },
    versions: [
      {
        name: 'v1',
        served: true,
        storage: true,
        schema: { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } },
      },
    ],
  },
});

/** A real API server on loopback, with kubectl and Helm's flags for it. */
async function apiServer() {
  const { folder, file } = scratch();
  const [clients, peers] = [`http://127.0.0.1:${await freePort()}`, `http://127.0.0.1:${await freePort()}`];
  const [port, { key, cert }] = [await freePort(), certificate(folder)];
  const flags = (settings) => Object.entries(settings).map(([name, value]) => `--${name}=${value}`);
  launch(
    toolPath('conda-tool', 'etcd=3.4.16', 'etcd'),
    flags({
      'data-dir': file('etcd'),
      'listen-client-urls': clients,
      'advertise-client-urls': clients,
      'listen-peer-urls': peers,
      'initial-advertise-peer-urls': peers,
      'initial-cluster': `default=${peers}`,
    }),
  );
  const server = launch(
    toolPath('conda-tool', 'kubernetes-server=1.34.3', 'kube-apiserver'),
    flags({
      'etcd-servers': clients,
      'bind-address': '127.0.0.1',
      'advertise-address': '127.0.0.1',
      'secure-port': port,
      'endpoint-reconciler-type': 'none',
      'tls-cert-file': cert,
      'tls-private-key-file': key,
      'service-account-key-file': key,
      'service-account-signing-key-file': key,
      'service-account-issuer': 'test',
      'authorization-mode': 'RBAC',
      'token-auth-file': file('tokens.csv', 'secret,admin,1,system:masters\n'),
    }),
  );
  const access = flags({
    server: `https://127.0.0.1:${port}`,
    'certificate-authority': cert,
    token: 'secret',
    'cache-dir': file('cache'),
  });
  const kubectl = (command, input) =>
    run(['kubernetes-client=1.34.3', 'kubectl'], [...access, ...command.split(' ')], input);
  await whileAlive(server, () => kubectl('get namespace default').status === 0);
  return {
    kubectl,
    cluster: flags({ 'kube-apiserver': `https://127.0.0.1:${port}`, 'kube-ca-file': cert, 'kube-token': 'secret' }),
  };
}

test('in both modes the chart passes lint, and a strict dry run under the restricted pod standard, and its key outlasts every change', async () => {
  const { kubectl, cluster } = await apiServer();
  kubectl('label namespace default pod-security.kubernetes.io/warn=restricted');
  for (const kind of ['ServiceMonitor', 'PrometheusRule']) kubectl('apply -f -', JSON.stringify(definitionOf(kind)));
  await until(() => kubectl('get servicemonitors,prometheusrules').status === 0);
  const dryRun = (manifests) =>
    kubectl('apply --dry-run=server --validate=strict --warnings-as-errors -o name -f -', manifests);
  const common = ['configmap', 'deployment', 'secret', 'service'];
  for (const [values, kinds] of [
    [embedded(), [...common, 'persistentvolumeclaim']],
    [{ ...kafka(), ...EXTRAS }, [...common, 'configmap', 'poddisruptionbudget', 'prometheusrule', 'servicemonitor']],
  ]) {
    expect(helm('lint', values, '--strict').stdout).toContain('0 chart(s) failed');
    const { stdout, stderr } = dryRun(render(values).stdout);
    expect([stderr, stdout.match(/^\w+/gm).sort()]).toEqual(['', kinds.sort()]);
  }
  expect(dryRun(render(embedded()).stdout.replace('runAsUser:', 'runAsUsr:')).stderr).toContain('unknown field');

  const key = () => kubectl('get secret test-agent-fsm-key -o jsonpath={.data.key}').stdout;
  const upgrade = (values) => expect(helm('upgrade', values, ...cluster, '--install', 'test').stderr).toBe('');
  upgrade(kafka());
  const made = key();
  expect(atob(made)).toMatch(/^\w{48}$/);
  upgrade({ ...kafka(), replicas: 2 });
  expect(kubectl('apply -f -', render(kafka()).stdout).stderr).toContain('immutable');
  run(['kubernetes-helm=4.2.0', 'helm'], ['uninstall', ...cluster, 'test']);
  upgrade(kafka());
  expect(key()).toBe(made);
});

test('values that would split runs, leak a secret or do nothing are refused', () => {
  expect(render({ ...embedded(), replicas: 2 }).stderr).toContain('embedded mode takes one replica');
  expect(render({}).stderr).toContain('set config.export.url');
  expect(render({ mode: 'kafka' }).stderr).toContain('needs config.kafka.brokers');
  expect(render({ config: { ...embedded().config, api_token: 'secret' } }).stderr).toContain('api_token');
  expect(render({ config: { ...embedded().config, storage_key: 'secret' } }).stderr).toContain('storage_key');
  const withSettings = (config) => render({ config: { ...embedded().config, ...config } });
  for (const secret of [
    { export: { url: 'http://backend', headers: { Authorization: 'Bearer x' } } },
    { notify: { to: [{ format: 'pagerduty', routing_key: 'x' }] } },
    { alarm: { webhook_url: 'https://hooks.slack.com/services/x' } },
  ])
    expect(withSettings(secret).stderr).toContain(`/config/${Object.keys(secret)[0]}/`);
  expect(withSettings({ export: { url: 'http://backend', headers: { 'X-Scope-OrgID': 'a' } } }).stderr).toBe('');
  expect(render({ ...embedded(), replica: 1 }).stderr).toContain('replica');
});

test('the pod takes a service account and a storage key, and its heap is capped at half of its memory limit', () => {
  const podOf = (values) =>
    parseAllDocuments(render({ ...embedded(), ...values }).stdout)
      .map((each) => each.toJS())
      .find(({ kind }) => kind === 'Deployment').spec.template.spec;
  const envOf = (values) =>
    podOf(values).containers[0].env.flatMap(({ name, value }) => (value ? `${name}=${value}` : []));
  const secretsOf = (values) =>
    podOf(values).containers[0].env.flatMap(({ name, valueFrom }) =>
      valueFrom ? [[name, valueFrom.secretKeyRef.name]] : [],
    );
  const own = { secretEnv: { AGENT_FSM_STORAGE_KEY: { name: 'own', key: 'k' } } };
  expect([...secretsOf({}), ...secretsOf(own)]).toEqual([
    ['AGENT_FSM_STORAGE_KEY', 'test-agent-fsm-key'],
    ['AGENT_FSM_STORAGE_KEY', 'own'],
  ]);
  expect(render({ ...embedded(), ...own }).stdout).not.toContain('kind: Secret');
  expect(podOf({ serviceAccountName: 'reader' }).serviceAccountName).toBe('reader');
  for (const [memory, heap, semiSpace] of [
    [undefined, 2048, 64],
    ['1.5Gi', 768, 38],
    ['4G', 1907, 64],
    [2 ** 31, 1024, 51],
  ])
    expect(envOf({ resources: { limits: { memory } } })).toEqual([
      `NODE_OPTIONS=--max-old-space-size=${heap} --max-semi-space-size=${semiSpace}`,
    ]);
  expect(envOf({ resources: { limits: null } })).toEqual([]);
  expect(envOf({ env: { NODE_OPTIONS: '--trace-gc' } })).toEqual(['NODE_OPTIONS=--trace-gc']);
});

test('the config that it renders starts the service, in both modes', async () => {
  const [broker, destination, { file }] = [await startBroker(), await sink(), scratch()];
  onTestFinished(() => broker.stop());
  for (const [values, flags] of [
    [embedded(destination.url), ['--data-dir', file('data')]],
    [kafka(broker.address, destination.url), []],
  ]) {
    const { data } = parseAllDocuments(render(values).stdout)
      .map((each) => each.toJS())
      .find(({ kind }) => kind === 'ConfigMap');
    expect(parse(data['config.yaml'])).toMatchObject({ listen: '0.0.0.0:4318', listen_grpc: '0.0.0.0:4317' });
    const service = await serve([
      '--config',
      file('config.yaml', data['config.yaml']),
      '--listen-grpc',
      '127.0.0.1:0',
      ...flags,
    ]);
    await service.post(request([tool('a')]));
    expect(verdictOf(await until(() => destination.spans.pop()))).toMatchObject({ step: 1 });
  }
});
