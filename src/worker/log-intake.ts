import { randomInt } from 'node:crypto';
import { outcomesIn } from '../archive/outcomes.js';
import { labelRecords } from '../archive/topic-archive.js';
import type { Connection } from '../kafka/connection.js';
import { partitionOf } from '../kafka/partitioner.js';
import type { Topics } from '../kafka/topics.js';
import { groupBy } from '../ml/collections.js';
import type { LogEvent } from '../otlp/span.js';
import type { Context } from '../service/context.js';
import { countLabels } from '../service/learning/archiver.js';
import type { LearningHost } from '../service/learning/host.js';
import { paced } from '../service/scheduling.js';
import { evaluationSpans } from '../steps/notes/events.js';
import { readingNotes } from '../steps/notes/read.js';
import { Recorder } from '../steps/recorder.js';
import { store } from './intake.js';
import { encodeMessage } from './repartition.js';

/** Few enough that a message is nearly always one record. */
const NOTES_A_MESSAGE = 200;

/** Reduces log events to notes, and sends those to the partitions of their traces. No text reaches a topic. */
export function createLogIntake(
  context: Context,
  topics: Topics,
  connection: Connection,
  host: LearningHost,
): (events: LogEvent[]) => Promise<void> {
  const recorder = new Recorder(context.config);
  const topic = topics.names.repartition;
  return async (events) => {
    const labels = outcomesIn(evaluationSpans(events), recorder, context.config);
    const records = labels.size > 0 ? labelRecords(topics, labels) : [];
    const all = await paced(readingNotes(events, recorder));
    for (const [partition, own] of groupBy(all, ({ trace }) => partitionOf(trace, topics.partitions))) {
      while (own.length > 0) {
        // Notes need no place in the order of spans, and a message of time 0 is due at once.
        const message = { time: 0, trace: '', start: 0, instructions: undefined, spans: Buffer.alloc(0) };
        const notes = own.splice(0, NOTES_A_MESSAGE);
        // Its parts must not be taken for those of another sender.
        for (const part of encodeMessage(
          { ...message, notes },
          randomInt(topics.partitions, 2 ** 47),
          context.config.keyring,
        ))
          records.push({ topic, partition, ...part });
      }
    }
    await store(connection, records, topics);
    if (labels.size > 0) countLabels(context, host, labels, 'span');
  };
}
