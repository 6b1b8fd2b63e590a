import { existsSync, readFileSync } from 'node:fs';
import { causeOf, InputError } from '../config/input-error.js';
import type { Config } from '../config/schema.js';
import { object, text } from '../otlp/json-document.js';
import { addressFile, openDataDir } from '../service/data-dir.js';
import { storeOperations, type Title } from '../service/operations.js';
import { FolderInUse } from '../store/lock.js';
import { configOf, type Options } from './options.js';

export type ClientOptions = Options & { url?: string; json?: boolean };

/** Calls an operation, given as its method and path. */
export type Client = <Result>(title: string, body?: unknown) => Promise<Result>;

function remote(url: string, token: string | undefined): Client {
  return async <Result>(title: string, body?: unknown) => {
    const [method, path] = title.split(' ') as [string, string];
    const headers = { 'content-type': 'application/json', ...(token && { authorization: `Bearer ${token}` }) };
    const response = await fetch(url.replace(/\/$/, '') + path, { method, headers, body: JSON.stringify(body) }).catch(
      (error: unknown) => {
        throw new InputError(`cannot reach the service at ${url}: ${causeOf(error)}; give its --url or --data-dir`);
      },
    );
    const answer: unknown = await response.json().catch(() => undefined);
    if (!response.ok || !answer)
      throw new InputError(text(object(answer).error) || `${url} answered ${response.status}; is it agent-fsm?`);
    return answer as Result;
  };
}

async function local(config: Config): Promise<Client> {
  const { registry, archive, close } = await openDataDir(config);
  process.on('exit', close);
  const operations = storeOperations(
    registry,
    (labels) => archive.addLabels(labels),
    () => {},
  );
  return async <Result>(title: string, body?: unknown) => {
    const [name, query = ''] = title.split('?') as [Title, string?];
    const operation = operations[name];
    if (!operation) throw new InputError(`no service is running on ${config.data_dir}, and this command needs one`);
    try {
      return (await operation({ name: '', query, body: JSON.stringify(body) ?? '' })) as Result;
    } catch (error) {
      throw new InputError(causeOf(error));
    }
  };
}

/** Reaches the service by its URL, or by its data directory, which is used directly while no service runs on it. */
export async function connect(options: ClientOptions): Promise<Client> {
  const config = configOf(options);
  const { data_dir: dataDir, api_token: token } = config;
  if (options.url || !dataDir)
    return remote(
      options.url ??
        `http${config.tls.cert_file ? 's' : ''}://${config.listen.replace(/^(?:0\.0\.0\.0)?:/, '127.0.0.1:')}`,
      token,
    );
  if (!existsSync(dataDir)) throw new InputError(`there is no data directory ${dataDir}`);
  const address = existsSync(addressFile(dataDir)) ? readFileSync(addressFile(dataDir), 'utf8') : undefined;
  return local(config).catch((error: unknown) => {
    if (error instanceof FolderInUse && address) return remote(address, token);
    throw error;
  });
}
