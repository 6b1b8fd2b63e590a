// The workers of a group read each other's records, so they agree on one storage key. Only its id is in Kafka.
import { randomUUID } from 'node:crypto';
import { InputError } from '../config/input-error.js';
import type { Config } from '../config/schema.js';
import { type Connection, RETRY_LIMIT } from '../kafka/connection.js';
import { envelope, openEnvelope } from '../kafka/envelope.js';
import { type ConsumerRecord, readRange } from '../kafka/read.js';
import type { Topics } from '../kafka/topics.js';
import { produce } from '../kafka/write.js';

const PREFIX = 'storage key ';

/** It counts only if the group's key is still the one that it `replaces`, so of two that race, the first wins. */
interface KeyChange {
  id: string;
  replaces: string | undefined;
}

/**
 * Makes this worker's key its group's, if the group has none yet, or has one that the worker knows as earlier or as
 * lost. Otherwise it throws.
 */
export async function agreeOnKey({ keyring, kafka }: Config, connection: Connection, topics: Topics): Promise<void> {
  const place = { topic: topics.names.models, partition: 0 };
  const { id } = keyring[0]!;
  const replaceable = [undefined, kafka.lost_key, ...keyring.map((each) => each.id)];
  let current: string | undefined;
  const take = ({ key, value }: ConsumerRecord): void => {
    const change = String(key).startsWith(PREFIX) && openEnvelope<KeyChange>(value, place.topic)?.head;
    if (change && change.replaces === current) current = change.id;
  };
  for (let from = 0; ; ) {
    from = await readRange(connection, place, take, { from, ...RETRY_LIMIT });
    if (current === id) return;
    if (!replaceable.includes(current))
      throw new InputError(
        `this worker's storage key (${id}) is not that of the group ${kafka.group} (${current}); set storage_key (AGENT_FSM_STORAGE_KEY) to the other workers' key. To change the key, give theirs among earlier_storage_keys. If it is lost for good, set kafka.lost_key to ${current}`,
      );
    // Each change has a record key of its own, so that compaction keeps them all.
    const value = envelope({ id, replaces: current } satisfies KeyChange);
    await produce(connection, [{ ...place, key: PREFIX + randomUUID(), value }], topics.limits, RETRY_LIMIT);
  }
}
