import { InputError } from './input-error.js';
import type { Override } from './settings.js';

const PROTOCOLS: Record<string, [protocol: string, encoding: string]> = {
  grpc: ['grpc', 'same'],
  'http/protobuf': ['http', 'protobuf'],
  'http/json': ['http', 'json'],
};

const FILES = { CERTIFICATE: 'ca_file', CLIENT_CERTIFICATE: 'cert_file', CLIENT_KEY: 'key_file' };

function headersIn(text: string, source: string): Record<string, string> {
  try {
    const pairs = text.split(',').filter((pair) => pair.trim());
    const split = (pair: string): string[] => /^(.[^=]*)=(.*)$/.exec(pair)!.slice(1);
    return Object.fromEntries(pairs.map((pair) => split(pair).map((part) => decodeURIComponent(part.trim()))));
  } catch {
    throw new InputError(`${source}: expected name=value pairs, separated by commas`);
  }
}

/**
 * The export settings that the standard OTEL_EXPORTER_OTLP_* variables give. If they name an endpoint and `ownUrl` says
 * that we have another, they are about someone else's destination, and its credentials must not go to ours.
 */
export function standardSettings(env: NodeJS.ProcessEnv, ownUrl: boolean): Override[] {
  const settings: Override[] = [];
  const variable = (name: string): { source: string; text: string } | undefined =>
    [`OTEL_EXPORTER_OTLP_TRACES_${name}`, `OTEL_EXPORTER_OTLP_${name}`]
      .map((source) => ({ source, text: env[source]?.trim() ?? '' }))
      .find(({ text }) => text);
  const take = (name: string, path: string, read: (text: string, source: string) => unknown = (text) => text): void => {
    const given = variable(name);
    if (given) settings.push({ path: `export.${path}`, source: given.source, value: read(given.text, given.source) });
  };
  const protocol = (text: string, source: string): [string, string] => {
    if (!Object.hasOwn(PROTOCOLS, text.toLowerCase()))
      throw new InputError(`${source}: expected one of ${Object.keys(PROTOCOLS).join(', ')}`);
    return PROTOCOLS[text.toLowerCase()]!;
  };
  if (ownUrl && variable('ENDPOINT')) return [];

  const scheme = variable('INSECURE')?.text.toLowerCase() === 'true' ? 'http' : 'https';
  take('ENDPOINT', 'url', (text) =>
    text.includes('://') || variable('PROTOCOL')?.text.toLowerCase() !== 'grpc' ? text : `${scheme}://${text}`,
  );
  // The variable for traces alone gives the whole path.
  take('ENDPOINT', 'path', (text, source) =>
    source.includes('TRACES') && /^https?:\/\/[^/]/.test(text) && URL.canParse(text)
      ? new URL(text).pathname
      : undefined,
  );
  take('PROTOCOL', 'protocol', (text, source) => protocol(text, source)[0]);
  take('PROTOCOL', 'encoding', (text, source) => protocol(text, source)[1]);
  take('HEADERS', 'headers', headersIn);
  take('COMPRESSION', 'compression', (text) => text.toLowerCase());
  take('TIMEOUT', 'timeout_seconds', (text) => Number(text) / 1000 || (text === '0' ? undefined : text));
  for (const [name, setting] of Object.entries(FILES)) take(name, `tls.${setting}`);
  return settings;
}
