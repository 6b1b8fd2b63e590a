import { AwsClient } from 'aws4fetch';
import type { Source } from './sources.js';

const ENTITIES: Record<string, string> = { amp: '&', lt: '<', gt: '>', quot: '"', apos: "'" };

/** The texts of an element, wherever it occurs. A listing is flat enough to need no XML parser. */
const elements = (xml: string, name: string): string[] =>
  [...xml.matchAll(new RegExp(`<${name}>(.*?)</${name}>`, 'gs'))].map((match) => match[1]!);

const textOf = (xml: string, name: string): string | undefined =>
  elements(xml, name)[0]?.replace(/&(#x?)?(\w+);/g, (all, number: string | undefined, code: string) =>
    number ? String.fromCodePoint(Number.parseInt(code, number === '#' ? 10 : 16)) : (ENTITIES[code] ?? all),
  );

/** The objects under `s3://bucket/prefix`. The endpoint, region and keys come from the usual AWS variables alone. */
export async function listBucket(address: string, env: NodeJS.ProcessEnv): Promise<Source[]> {
  const [, bucket = '', prefix = ''] = /^s3:\/\/([^/]*)\/?(.*)$/s.exec(address)!;
  const region = env.AWS_REGION ?? env.AWS_DEFAULT_REGION ?? 'us-east-1';
  const endpoint = env.AWS_ENDPOINT_URL_S3 ?? env.AWS_ENDPOINT_URL ?? `https://s3.${region}.amazonaws.com`;
  const {
    AWS_ACCESS_KEY_ID: accessKeyId,
    AWS_SECRET_ACCESS_KEY: secretAccessKey,
    AWS_SESSION_TOKEN: sessionToken,
  } = env;
  if (!accessKeyId || !secretAccessKey) throw new Error('set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY');
  const client = new AwsClient({ accessKeyId, secretAccessKey, sessionToken, region, service: 's3', retries: 3 });

  async function get(path: string): Promise<Response> {
    const response = await client.fetch(`${endpoint.replace(/\/$/, '')}/${bucket}${path}`);
    if (!response.ok)
      throw new Error(`the bucket answered ${response.status} ${textOf(await response.text(), 'Code') ?? ''}`);
    return response;
  }

  async function* download(key: string): AsyncGenerator<Buffer> {
    const { body } = await get(`/${key.split('/').map(encodeURIComponent).join('/')}`);
    for await (const chunk of body ?? []) yield Buffer.from(chunk);
  }

  const sources: Source[] = [];
  let token: string | undefined;
  do {
    const more = token ? `&continuation-token=${encodeURIComponent(token)}` : '';
    const page = await (await get(`?list-type=2&prefix=${encodeURIComponent(prefix)}${more}`)).text();
    for (const item of elements(page, 'Contents')) {
      const [key, size] = [textOf(item, 'Key')!, Number(textOf(item, 'Size'))];
      const modified = Date.parse(textOf(item, 'LastModified')!);
      if (size > 0)
        sources.push({
          name: `s3://${bucket}/${key}`,
          size,
          modified,
          found: key !== prefix,
          open: () => download(key),
        });
    }
    token = textOf(page, 'IsTruncated') === 'true' ? textOf(page, 'NextContinuationToken') : undefined;
  } while (token);
  return sources;
}
