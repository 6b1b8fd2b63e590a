import { z } from 'zod';
import { count, isAddress, MIB, seconds, section } from './parts.js';
import { clientTls } from './tls.js';

const name = z.string().regex(/^[\w.-]{1,200}$/, 'expected letters, digits, ".", "_" and "-"');
const optionalCount = (about: string) => z.int().positive().optional().describe(about);
const splitList = (value: unknown): unknown =>
  typeof value === 'string' ? value.split(/[\s,]+/).filter(Boolean) : value;

export const kafkaSchema = section({
  brokers: z
    .preprocess(splitList, z.array(z.string().refine(isAddress, 'expected HOST:PORT, such as 127.0.0.1:9092')))
    .default([])
    .describe('Kafka brokers, as `HOST:PORT`. With any, `serve` is a worker, and keeps nothing on disk.'),
  topic: name.default('otlp_spans').describe('The topic that spans come in on.'),
  output_topic: name
    .optional()
    .describe('The topic that scored spans go to. Without it they go to `export.url`, or else to `TOPIC_scored`.'),
  group: name.default('agent-fsm').describe("The workers' consumer group, and the prefix of their own topics."),
  partitions: optionalCount('The partitions that the input topic must have. A new one gets 6 without this.'),
  replication_factor: optionalCount('For new topics. Without it: 3, or as many as there are brokers.'),
  record_bytes: z
    .int()
    .min(MIB)
    .max(64 * MIB)
    .default(16 * MIB)
    .describe('The largest record, for new topics, if the brokers allow that much.'),
  start: z.enum(['earliest', 'latest']).default('earliest').describe('Where a new group begins in the input topic.'),
  lost_key: z
    .string()
    .optional()
    .describe("The id of the group's storage key, if that is lost for good. The group then takes this worker's key."),
  session_seconds: seconds(10, 'A worker that is silent for this long loses its partitions.'),
  hold_seconds: seconds(
    120,
    'How long conversations wait for a partition that has stalled, before they go on without it.',
  ),
  connect_seconds: count(30, 'How long to try the brokers at start.'),
  tls: section({
    enabled: z.boolean().default(false).describe('Whether to use TLS. Any of its files turns it on.'),
    ...clientTls,
  }),
  sasl: section({
    mechanism: z
      .enum(['plain', 'scram-sha-256', 'scram-sha-512', 'oauthbearer', 'aws-msk-iam'])
      .default('plain')
      .describe('How to log in. The first three are used only if there is a user name. `aws-msk-iam` turns TLS on.'),
    username: z.string().optional().describe('The SASL user name, or the OAuth client id.'),
    password: z.string().optional().describe('Its password, or the OAuth client secret.'),
    token_url: z
      .url({ protocol: /^https?$/ })
      .optional()
      .describe('For `oauthbearer`: the endpoint that gives a token for the client id and secret.'),
    scope: z.string().optional().describe('The scope to ask that endpoint for.'),
    token_file: z
      .string()
      .optional()
      .describe('For `oauthbearer`: a file that holds the token instead. It is read at each login.'),
    extensions: z
      .record(z.string(), z.string())
      .default({})
      .describe("For `oauthbearer`: SASL extensions, such as Confluent Cloud's `logicalCluster` and `identityPoolId`."),
    region: z.string().optional().describe("For `aws-msk-iam`: the cluster's AWS region."),
  }),
});

export type KafkaSettings = z.output<typeof kafkaSchema>;
