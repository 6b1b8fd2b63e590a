import { InputError } from '../config/input-error.js';
import type { Config } from '../config/schema.js';
import { type TopicSpec, withAdmin } from './admin.js';
import { Connection } from './connection.js';
import { RECORD_OVERHEAD } from './write.js';

type Role =
  | 'input'
  | 'repartition'
  | 'changelog'
  | 'runs'
  | 'summaries'
  | 'outcomes'
  | 'state'
  | 'models'
  | 'calls'
  | 'deadLetters';

/** The topics of a group, as they were found at start. */
export interface Topics {
  names: Record<Role, string> & { output: string | undefined };
  /** Of the input topic, and of those that go with it. */
  partitions: number;
  outputPartitions: number;
  /** Every topic that the cluster had before ours were created. */
  existing: string[];
  /** The largest batch that each takes, by name. */
  limits: Map<string, number>;
}

const DEFAULT_PARTITIONS = 6;
const HOUR = 3_600_000;
/** The least that our own topics must take. Kafka's default is a little more. */
const MIN_MESSAGE_BYTES = 1_000_000;

/** The largest value that a topic takes. */
export const roomIn = ({ limits }: Topics, topic: string): number => limits.get(topic)! - RECORD_OVERHEAD;

export const connectTo = ({ kafka }: Config, { limits }: Topics, ...others: string[]): Connection =>
  new Connection(kafka, [...limits.keys(), ...others]);

/** What another policy would do, by the one that is wanted. */
const HARMS: Record<string, string> = {
  compact: 'delete state that is still in use',
  delete: 'drop all but the last record of each key',
  'compact,delete': 'keep runs that have been deleted or have expired',
};

function checkPolicy(topic: string, { configs }: TopicSpec, wanted: string): void {
  const policy = configs['cleanup.policy'];
  if (String(policy).replaceAll(' ', '').split(',').sort().join() === wanted) return;
  const harm = HARMS[wanted];
  throw new InputError(`the topic ${topic} has cleanup.policy=${policy}, which would ${harm}; set it to ${wanted}`);
}

/** Creates the topics that are missing, and checks the others. */
export function prepareTopics({ kafka, archive, export: { url } }: Config): Promise<Topics> {
  const own = (suffix: string): string => `${kafka.group}.${suffix}`;
  const names: Topics['names'] = {
    input: kafka.topic,
    output: kafka.output_topic ?? (url ? undefined : `${kafka.topic}_scored`),
    repartition: own('repartition'),
    changelog: own('changelog'),
    runs: own('runs'),
    summaries: own('summaries'),
    outcomes: own('outcomes'),
    state: own('state'),
    models: own('models'),
    calls: own('calls'),
    deadLetters: own('dead-letters'),
  };
  if (names.output === names.input) throw new InputError('kafka.output_topic must differ from kafka.topic');

  return withAdmin(kafka, async (ensure, existing) => {
    const limits = new Map<string, number>();
    const prepare = async (topic: string, partitions: number, configs: TopicSpec['configs'] = {}): Promise<number> => {
      const wanted = { 'cleanup.policy': 'delete', 'max.message.bytes': kafka.record_bytes, ...configs };
      const found = await ensure(topic, { partitions, configs: wanted });
      checkPolicy(topic, found, wanted['cleanup.policy']);
      limits.set(topic, Number(found.configs['max.message.bytes']));
      return found.partitions;
    };
    const prepareOwn: typeof prepare = async (topic, wanted, configs) => {
      const found = await prepare(topic, wanted, configs);
      if (found !== wanted) {
        const why = wanted > 1 ? `as many as ${names.input}, ${wanted}` : '1';
        throw new InputError(
          `the topic ${topic} has ${found} partitions, and needs ${why}; to change the count, start a new kafka.group`,
        );
      }
      if (limits.get(topic)! < MIN_MESSAGE_BYTES)
        throw new InputError(`the topic ${topic} needs a max.message.bytes of at least ${MIN_MESSAGE_BYTES}`);
      return found;
    };

    // With the broker's time on each record, the order of a conversation's turns does not rest on the senders' clocks.
    const partitions = await prepare(names.input, kafka.partitions ?? DEFAULT_PARTITIONS, {
      'message.timestamp.type': 'LogAppendTime',
    });
    if (kafka.partitions && partitions !== kafka.partitions)
      throw new InputError(
        `the topic ${names.input} has ${partitions} partitions, but kafka.partitions is ${kafka.partitions}`,
      );
    // Kafka never compacts the segment that it is writing to, so small ones keep a restore short.
    const smallSegments = { 'segment.bytes': 4 * kafka.record_bytes, 'segment.ms': HOUR };
    // The lag bounds how long a deleted run outlasts its tombstone.
    const compacted = { 'cleanup.policy': 'compact', 'max.compaction.lag.ms': HOUR, ...smallSegments };
    const expiring = {
      ...compacted,
      'cleanup.policy': 'compact,delete',
      'retention.ms': Math.ceil(archive.max_days * 24 * HOUR),
    };
    const retained = (bytes: number): TopicSpec['configs'] => ({
      ...expiring,
      'retention.bytes': Math.ceil(bytes),
      'segment.bytes': Math.min(2 ** 30, Math.max(2 * kafka.record_bytes, Math.ceil(bytes / 8))),
    });
    await prepareOwn(names.changelog, partitions, compacted);
    await prepareOwn(names.repartition, partitions, smallSegments);
    await prepareOwn(names.runs, partitions, retained(archive.max_bytes / partitions));
    await prepareOwn(names.outcomes, 1, retained(archive.max_bytes / 8));
    await prepareOwn(names.summaries, 1, expiring);
    await prepareOwn(names.state, 1, compacted);
    await prepareOwn(names.models, 1, compacted);
    await prepareOwn(names.calls, 1, { 'retention.ms': HOUR, 'segment.ms': HOUR });
    await prepare(names.deadLetters, 1);
    const outputPartitions = names.output ? await prepare(names.output, partitions) : 0;
    return { names, partitions, outputPartitions, existing, limits };
  });
}
