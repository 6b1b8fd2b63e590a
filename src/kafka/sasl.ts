import { readFile } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { json } from 'node:stream/consumers';
import type { Mechanism, SASLOptions } from 'kafkajs';
import { call } from '../config/http-client.js';
import { causeOf, InputError } from '../config/input-error.js';
import type { KafkaSettings } from '../config/kafka.js';
import { bearerLogin } from './internals.js';

type Sasl = KafkaSettings['sasl'];

const TOKEN_TIMEOUT_SECONDS = 5;

/** OAuth's client credentials grant: RFC 6749, section 4.4. */
async function requestToken({ token_url, username, password, scope }: Sasl): Promise<string> {
  const login = Buffer.from(`${encodeURIComponent(username!)}:${encodeURIComponent(password!)}`).toString('base64');
  const headers = { authorization: `Basic ${login}`, 'content-type': 'application/x-www-form-urlencoded' };
  const body = new URLSearchParams({ grant_type: 'client_credentials', ...(scope && { scope }) }).toString();
  const request = { method: 'POST', headers, body, timeoutSeconds: TOKEN_TIMEOUT_SECONDS };
  return call(new URL(token_url!), request, async (response) => {
    const answer = (await json(response).catch(() => null)) as { access_token?: string; error?: string } | null;
    if (answer?.access_token) return answer.access_token;
    throw new Error(`kafka.sasl.token_url answered ${response.statusCode} with ${answer?.error ?? 'no access_token'}`);
  });
}

const MSK_SIGNER = 'aws-msk-iam-sasl-signer-js';

/** The signer is an optional package. It is loaded at once, so that its absence shows before any broker is reached. */
function mskTokens(region: string): () => Promise<string> {
  const require = createRequire(import.meta.url);
  try {
    require.resolve(MSK_SIGNER);
  } catch {
    throw new InputError(
      `kafka.sasl.mechanism aws-msk-iam needs an optional package; run "npm install ${MSK_SIGNER}", with --global if agent-fsm was installed so`,
    );
  }
  const { generateAuthToken }: typeof import('aws-msk-iam-sasl-signer-js') = require(MSK_SIGNER);
  return async () => (await generateAuthToken({ region })).token;
}

/** `token` is called for each login, so one that has been renewed is taken up. */
function bearer(token: () => Promise<string>, extensions?: Sasl['extensions']): Mechanism {
  const oauthBearerProvider = (): Promise<{ value: string }> =>
    token().then(
      (value) => ({ value, extensions }),
      (error: unknown) => Promise.reject(new Error(`no token to log in with: ${causeOf(error)}`)),
    );
  return bearerLogin(oauthBearerProvider);
}

/** How to log in to the brokers, if at all. */
export function saslOptions(sasl: Sasl): SASLOptions | Mechanism | undefined {
  const { mechanism, username, password, token_url, token_file, region, extensions } = sasl;
  if (Boolean(username) !== Boolean(password)) throw new InputError('kafka.sasl needs both a username and a password');
  if (mechanism === 'aws-msk-iam') {
    if (!region) throw new InputError('kafka.sasl.mechanism aws-msk-iam needs kafka.sasl.region');
    return bearer(mskTokens(region));
  }
  if (mechanism !== 'oauthbearer') return username ? ({ mechanism, username, password } as SASLOptions) : undefined;
  if (token_file) return bearer(async () => (await readFile(token_file, 'utf8')).trim(), extensions);
  if (token_url && username) return bearer(() => requestToken(sasl), extensions);
  throw new InputError(
    'kafka.sasl.mechanism oauthbearer needs a token_file, or a token_url with a username and a password',
  );
}
