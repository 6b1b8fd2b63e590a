import { existsSync, readFileSync } from 'node:fs';
import { json } from 'node:stream/consumers';
import { call, succeeded } from '../config/http-client.js';
import { causeOf, InputError } from '../config/input-error.js';
import type { Config } from '../config/schema.js';
import { object, text } from '../otlp/json-document.js';
import type { OperationHost } from '../service/api/operation.js';
import { OPERATIONS, type OperationName } from '../service/api/operations.js';
import { addressFile, openDataDir } from '../service/data-dir.js';
import { FolderInUse } from '../store/lock.js';
import { configOf, type Options } from './options.js';
import { tell } from './terminal.js';

export type ClientOptions = Options & { url?: string; json?: boolean };

/** Calls an operation, given as its method and path. */
export type Client = <Result>(route: string, body?: unknown) => Promise<Result>;

/** Longer than a rebuild may take, since its answer comes only at the end. */
const TIMEOUT_SECONDS = 3600;

/** An empty string stays, since to the API it says that there is none. */
export const queryOf = (fields: object): URLSearchParams =>
  new URLSearchParams(Object.entries(fields).filter(([, value]) => value !== undefined));

export class Unreachable extends InputError {}

function remote(url: string, token: string | undefined, timeoutSeconds: number): Client {
  const shown = url.replace(/^((?:\w+:\/\/)?).*@/s, '$1');
  if (!URL.canParse(url)) throw new InputError(`cannot reach the service at ${shown}: it is not a URL`);
  return async <Result>(route: string, body?: unknown) => {
    const [method, path] = route.split(' ') as [string, string];
    const headers = { 'content-type': 'application/json', ...(token && { authorization: `Bearer ${token}` }) };
    const { response, answer } = await call(
      new URL(url.replace(/\/$/, '') + path),
      { method, headers, body: JSON.stringify(body), timeoutSeconds },
      async (response) => ({ response, answer: await json(response).catch(() => undefined) }),
    ).catch((error: unknown) => {
      throw new Unreachable(`cannot reach the service at ${shown}: ${causeOf(error)}; give its --url or --data-dir`);
    });
    if (response.statusCode === 401 && object(answer).error)
      throw new Unreachable(`${text(object(answer).error)}; this command sends the one in AGENT_FSM_API_TOKEN`);
    if (!succeeded(response) || !answer)
      throw new InputError(text(object(answer).error) || `${shown} answered ${response.statusCode}; is it agent-fsm?`);
    return answer as Result;
  };
}

async function local(config: Config): Promise<Client> {
  const { registry, archive, stateLog, close } = await openDataDir(config, ({ file, cause, count }) =>
    tell(`damage in ${file} (${count}): ${cause}`),
  );
  process.on('exit', close);
  const needsService = (): never => {
    throw new InputError(`no service is running on ${config.data_dir}, and this command needs one`);
  };
  const host: OperationHost = {
    config,
    registry,
    state: stateLog.state,
    addLabels: (labels) => archive.addLabels(labels),
    modelsChanged: () => {},
    rebuild: needsService,
    coverage: needsService,
    findRun: needsService,
    view: needsService,
    erase: needsService,
  };
  return async <Result>(route: string, body?: unknown) => {
    const [name, query = ''] = route.split('?') as [OperationName, string?];
    const operation = OPERATIONS[name] ?? needsService();
    try {
      return (await operation.run(host, { name: '', query, body: JSON.stringify(body) ?? '' })) as Result;
    } catch (error) {
      throw new InputError(causeOf(error));
    }
  };
}

/** Reaches the service by its URL, or by its data directory, which is used directly while no service runs on it. */
export async function connect(options: ClientOptions, timeoutSeconds: number = TIMEOUT_SECONDS): Promise<Client> {
  const config = configOf(options);
  const { data_dir: dataDir, api_token: token } = config;
  const own = `http${config.tls.cert_file ? 's' : ''}://${config.listen.replace(/^(?:0\.0\.0\.0)?:/, '127.0.0.1:')}`;
  if (options.url || !dataDir) return remote(options.url ?? own, token, timeoutSeconds);
  if (!existsSync(dataDir)) throw new InputError(`there is no data directory ${dataDir}`);
  const address = existsSync(addressFile(dataDir)) ? readFileSync(addressFile(dataDir), 'utf8') : undefined;
  return local(config).catch((error: unknown) => {
    if (error instanceof FolderInUse && address) return remote(address, token, timeoutSeconds);
    throw error;
  });
}
