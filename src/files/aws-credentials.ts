import { createAgent } from '../config/http-client.js';

type AwsKeys = { accessKeyId: string; secretAccessKey: string; sessionToken?: string };

const STS_TIMEOUT_MS = 30_000;

const SET_KEYS = 'no AWS credentials were found, so set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY';
const NO_CHAIN = `${SET_KEYS}; a profile or a role needs an optional package, so for those run "npm install @aws-sdk/credential-provider-node", with --global if agent-fsm was installed so`;

/** Gives AWS's keys, renewed as they expire. Where none are set up it gives advice, since a public bucket needs none. */
export async function awsCredentials(region: string): Promise<() => Promise<{ keys?: AwsKeys; advice?: string }>> {
  const { env } = process;
  const { AWS_ACCESS_KEY_ID: accessKeyId, AWS_SECRET_ACCESS_KEY: secretAccessKey } = env;
  // These win over AWS_PROFILE, as in AWS's command line. Its JavaScript chain would put the profile first.
  if (accessKeyId && secretAccessKey)
    return async () => ({ keys: { accessKeyId, secretAccessKey, sessionToken: env.AWS_SESSION_TOKEN } });
  const sdk = await import('@aws-sdk/credential-provider-node').catch((error: NodeJS.ErrnoException) => {
    if (error.code !== 'ERR_MODULE_NOT_FOUND') throw error;
  });
  if (!sdk) return async () => ({ advice: NO_CHAIN });
  const sts = new URL(env.AWS_ENDPOINT_URL_STS || env.AWS_ENDPOINT_URL || `https://sts.${region}.amazonaws.com`);
  const agent = { [sts.protocol === 'https:' ? 'httpsAgent' : 'httpAgent']: await createAgent(sts) };
  const requestHandler = { ...agent, requestTimeout: STS_TIMEOUT_MS, throwOnRequestTimeout: true };
  const chain = sdk.defaultProvider({ clientConfig: { region, requestHandler } });
  let none = false;
  return async () => {
    try {
      if (!none) return { keys: await chain() };
    } catch (error) {
      const { name, message } = error as Error;
      // The search ends with a wait for the metadata service, so it is not made again for each object.
      none = message.includes('from any providers');
      if (!none) throw new Error(`cannot get AWS credentials: ${name}: ${message}`);
    }
    return { advice: `${SET_KEYS}, or a role` };
  };
}
