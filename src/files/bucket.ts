// Requests to one S3 bucket: signed, sent to its region, and tried again where S3's documentation says to.
import type { IncomingMessage } from 'node:http';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { AwsV4Signer } from 'aws4fetch';
import { DOMParser } from 'linkedom';
import { call, succeeded } from '../config/http-client.js';
import { awsCredentials } from './aws-credentials.js';
import { Unavailable } from './skipped.js';

const ATTEMPTS = 4;
const SILENCE_SECONDS = 300;

const xmlOf = async (body: AsyncIterable<Buffer>): Promise<ParentNode> =>
  new DOMParser().parseFromString(await text(body), 'text/xml') as unknown as ParentNode;

const textOf = (xml: ParentNode, name: string): string | undefined => xml.querySelector(name)?.textContent ?? undefined;

type StoredObject = { key: string; size: number; modified: number };

const objectIn = (item: ParentNode): StoredObject => ({
  key: textOf(item, 'Key')!,
  size: Number(textOf(item, 'Size')),
  modified: Date.parse(textOf(item, 'LastModified')!),
});

/** The bucket's answer says that another try may work. */
class Transient extends Error {}

const isTransient = (error: unknown): boolean =>
  error instanceof Transient || /^(?:ECONNRESET|EPIPE|ETIMEDOUT)$/.test((error as { code?: string }).code ?? '');

/** Waits before the next try, unless there is to be none. */
async function backOff(error: unknown, failures: number): Promise<void> {
  if (!isTransient(error) || failures >= ATTEMPTS) throw error;
  await sleep(50 * 2 ** failures);
}

interface Bucket {
  list(prefix: string): Promise<StoredObject[]>;
  download(key: string): AsyncGenerator<Buffer>;
}

/** The endpoint and the first region to ask come from the usual AWS variables. */
export async function openBucket(bucket: string): Promise<Bucket> {
  const { env } = process;
  let region = env.AWS_REGION ?? env.AWS_DEFAULT_REGION ?? 'us-east-1';
  let endpoint = env.AWS_ENDPOINT_URL_S3 ?? env.AWS_ENDPOINT_URL ?? `https://s3.${region}.amazonaws.com`;
  const credentials = await awsCredentials(region);

  async function send(path: string, extra: Record<string, string> = {}): Promise<IncomingMessage> {
    const url = new URL(`${endpoint.replace(/\/$/, '')}/${bucket}${path}`);
    const { keys, advice } = await credentials();
    const signed = keys && (await new AwsV4Signer({ ...keys, url: url.href, region, service: 's3' }).sign());
    const headers = { ...Object.fromEntries(signed?.headers ?? []), ...extra };
    const response = await call(signed?.url ?? url, { headers, timeoutSeconds: SILENCE_SECONDS }, (answer) =>
      answer.setTimeout(1000 * SILENCE_SECONDS, () => answer.destroy(new Error('the bucket stopped sending'))),
    );
    if (succeeded(response)) return response;
    const [status, error] = [response.statusCode!, await xmlOf(response)];
    const code = textOf(error, 'Code') ?? '';
    if (code === 'InvalidObjectState')
      throw new Unavailable('it is archived in Glacier, and can be read only once you restore it');
    const answered = `the bucket answered ${status} ${code}`;
    // Only the region is taken from the answer, so that nothing signed goes to a host that it names.
    const home = String(response.headers['x-amz-bucket-region'] ?? textOf(error, 'Region') ?? region);
    if (home !== region && status <= 400 && /^[a-z\d-]+$/.test(home)) {
      endpoint = endpoint.replace(`.${region}.amazonaws.`, `.${home}.amazonaws.`);
      region = home;
      throw new Transient(`${answered}; set AWS_REGION=${home}`);
    }
    if (status >= 500 || status === 429 || code === 'RequestTimeout') throw new Transient(answered);
    if (status === 412) throw new Error('it was replaced while it was being read');
    throw new Error(advice ? `${answered}; ${advice}` : answered);
  }

  async function page(query: string): Promise<ParentNode> {
    for (let attempt = 1; ; attempt++) {
      try {
        return await xmlOf(await send(`?${query}`));
      } catch (error) {
        await backOff(error, attempt);
      }
    }
  }

  const list: Bucket['list'] = async (prefix) => {
    const objects: StoredObject[] = [];
    let token: string | undefined;
    do {
      const more = token ? `&continuation-token=${encodeURIComponent(token)}` : '';
      const xml = await page(`list-type=2&prefix=${encodeURIComponent(prefix)}${more}`);
      objects.push(...Array.from(xml.querySelectorAll('Contents'), objectIn));
      token = textOf(xml, 'IsTruncated') === 'true' ? textOf(xml, 'NextContinuationToken') : undefined;
    } while (token);
    return objects;
  };

  /** After a break it asks for the rest, provided that the object is still the same. */
  async function* download(key: string): AsyncGenerator<Buffer> {
    const path = `/${key.split('/').map(encodeURIComponent).join('/')}`;
    let [given, failures] = [0, 0];
    let same: Record<string, string> = {};
    for (;;) {
      try {
        const response = await send(path, given > 0 ? { range: `bytes=${given}-`, ...same } : {});
        if (response.headers.etag) same = { 'if-match': response.headers.etag };
        // A store that knows no ranges sends the whole object again.
        let at = response.statusCode === 206 ? given : 0;
        for await (const chunk of response as AsyncIterable<Buffer>) {
          at += chunk.length;
          if (at <= given) continue;
          yield chunk.subarray(given - at);
          [given, failures] = [at, 0];
        }
        return;
      } catch (error) {
        await backOff(error, ++failures);
      }
    }
  }

  return { list, download };
}
