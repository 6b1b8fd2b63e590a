import { randomUUID } from 'node:crypto';
import { causeOf } from '../config/input-error.js';
import type { Connection } from '../kafka/connection.js';
import { envelope, openEnvelope } from '../kafka/envelope.js';
import { fetchFrom, isOutOfRange, offsetAt } from '../kafka/read.js';
import { roomIn, type Topics } from '../kafka/topics.js';
import { HttpError, statusFor } from '../service/http-error.js';
import type { Log } from '../service/telemetry/log.js';
import { store } from './intake.js';

/** A call is given up after this long without a word from whoever has its partition. */
const SILENCE_MS = 15_000;
const ASK_AGAIN_MS = 2000;
const MAX_ANSWERED_IDS = 1000;

type Message<Question> =
  | { id: string; partition: number; question: Question }
  | { id: string; working: true }
  | { id: string; status: number; answer?: unknown };

/** Gives nothing if the partition is not this worker's to answer for. */
export type Handler<Question> = (partition: number, question: Question) => Promise<unknown> | undefined;

/** Questions to whichever worker has a partition, through a topic that all read. Workers need no address of each other. */
export class Calls<Question> {
  private readonly waiting = new Map<string, (message: Message<Question>) => void>();
  private readonly answered = new Set<string>();

  constructor(
    private readonly topics: Topics,
    private readonly connection: Connection,
    private readonly handler: Handler<Question>,
    private readonly log: Log,
  ) {}

  /** Resolves once it is listening, which it does until the connection closes. */
  async listen(): Promise<void> {
    const { connection } = this;
    const place = { topic: this.topics.names.calls, partition: 0 };
    let offset = await offsetAt(connection, place, 'end');
    const read = async (): Promise<void> => {
      const { records, next } = (await fetchFrom(connection, [{ ...place, offset }], 1000))[0]!;
      offset = next;
      for (const { value } of records) this.receive(openEnvelope<Message<Question>>(value, place.topic)?.head);
    };
    void connection.poll(read, async (error) => {
      this.log.recurring({ cause: causeOf(error) }, `cannot read the topic ${place.topic}`);
      if (isOutOfRange(error)) offset = await offsetAt(connection, place, 'end').catch(() => offset);
    });
  }

  ask<Answer>(partition: number, question: Question): Promise<Answer> {
    const own = this.handler(partition, question);
    if (own) return own as Promise<Answer>;
    const id = randomUUID();
    let timer: NodeJS.Timeout;
    return new Promise<Answer>((resolve, reject) => {
      let lastHeartbeat: number | undefined;
      const began = Date.now();
      const post = (): void => void this.post({ id, partition, question }).catch(reject);
      this.waiting.set(id, (message) => {
        if ('working' in message) lastHeartbeat = Date.now();
        else if ('status' in message && message.status === 200) resolve(message.answer as Answer);
        else if ('status' in message) reject(new HttpError(message.status, String(message.answer)));
      });
      // The partition may be between workers.
      timer = setInterval(() => {
        if (Date.now() - (lastHeartbeat ?? began) > SILENCE_MS)
          reject(new HttpError(503, `no worker answers for partition ${partition}; try again`));
        else if (!lastHeartbeat) post();
      }, ASK_AGAIN_MS);
      post();
    }).finally(() => {
      clearInterval(timer);
      this.waiting.delete(id);
    });
  }

  askAll<Answer>(question: Question): Promise<Answer>[] {
    return Array.from({ length: this.topics.partitions }, (_, partition) => this.ask(partition, question));
  }

  private receive(message: Message<Question> | undefined): void {
    if (!message) return;
    const { id } = message;
    if (!('question' in message)) {
      this.waiting.get(id)?.(message);
      return;
    }
    const answer = this.answered.has(id) ? undefined : this.handler(message.partition, message.question);
    if (!answer) return;
    this.answered.add(id);
    if (this.answered.size > MAX_ANSWERED_IDS) this.answered.delete(this.answered.values().next().value!);
    const timer = setInterval(() => this.post({ id, working: true }).catch(() => {}), ASK_AGAIN_MS / 2);
    answer
      .then((result) => this.post({ id, status: 200, answer: result }))
      .catch((error: unknown) => this.post({ id, status: statusFor(error), answer: causeOf(error) }))
      .catch(() => {})
      .finally(() => clearInterval(timer));
  }

  private async post(message: Message<Question>): Promise<void> {
    const topic = this.topics.names.calls;
    const value = envelope(message);
    if (value.length > roomIn(this.topics, topic)) throw new HttpError(413, `it is too large for the topic ${topic}`);
    await store(this.connection, [{ topic, partition: 0, key: null, value }], this.topics);
  }
}
