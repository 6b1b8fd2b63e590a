// Fetches a run's traces from the user's Jaeger or Tempo. No message here quotes what the backend sent.
import type { IncomingMessage } from 'node:http';
import { call, succeeded, Timeout } from '../../config/http-client.js';
import { causeOf } from '../../config/input-error.js';
import { MIB } from '../../config/parts.js';
import type { Config } from '../../config/schema.js';
import { conversationsIn } from '../../conversation/read.js';
import type { Conversation } from '../../conversation/schema.js';
import type { RunSummary } from '../../engine/runs/summary.js';
import { fromJaeger } from '../../files/exports/jaeger.js';
import { JsonBatch } from '../../otlp/json-batch.js';
import { type JsonObject, object, objects } from '../../otlp/json-document.js';
import type { Batch } from '../../otlp/span.js';
import { HttpError } from '../http-error.js';

/** These hold for all of a run's traces together. */
const MOST_BYTES = 32 * MIB;
const MOST_SECONDS = 10;
const MOST_TRACES = 200;
const AT_ONCE = 4;
/** A trace this young may still be in a Collector's batch or a backend's queue. */
const YOUNG_MS = 300_000;

/** Ids come from spans, so nothing else goes into a URL. */
const TRACE_ID = /^[\da-f]{32}$/;

interface Api {
  name: string;
  /** The next is tried after a 404. */
  paths: string[];
  requestsIn(answer: JsonObject): JsonObject[];
}

const APIS: Record<NonNullable<Config['traces']['api']>, Api> = {
  jaeger: { name: 'Jaeger', paths: ['api/traces/ID'], requestsIn: ({ data }) => objects(data, 'data').map(fromJaeger) },
  tempo: {
    name: 'Tempo',
    // Only the second version gives a part of a trace that is too large, and only the first exists before Tempo 2.6.
    paths: ['api/v2/traces/ID?span_pruning=false', 'api/traces/ID'],
    requestsIn: (answer) => [object(answer.trace ?? answer)],
  },
};

/** Those that show a finding come first, so that a limit takes others. */
function tracesOf({ unit, id, ids, findings, path }: RunSummary): string[] {
  const others = ids.filter((each) => unit === 'trace' || each !== id.toLowerCase());
  const all = [...findings.map(({ trace }) => trace), ...path.turns.map(([, trace]) => trace), ...others];
  return [...new Set(all)].filter((each) => TRACE_ID.test(each));
}

class Download {
  /** The first thing that went wrong. Nothing more is asked for after it. */
  failure: HttpError | undefined;
  absent = 0;
  readonly api: Api;
  private bytes = 0;
  private readonly deadline = Date.now() + 1000 * MOST_SECONDS;

  constructor(private readonly settings: Config['traces']) {
    this.api = APIS[settings.api!];
  }

  async *batches(traces: readonly string[]): AsyncGenerator<Batch> {
    for (let at = 0; at < traces.length && !this.failure; at += AT_ONCE) {
      const fetched = traces.slice(at, at + AT_ONCE).map((id) =>
        this.trace(id).catch((error: unknown) => {
          this.failure ??= this.explained(error);
          return [];
        }),
      );
      yield* (await Promise.all(fetched)).flat();
    }
  }

  private async trace(id: string): Promise<Batch[]> {
    for (const path of this.api.paths) {
      const url = new URL(path.replace('ID', id), this.settings.url!.replace(/\/?$/, '/'));
      const headers = { accept: 'application/json', ...this.settings.headers };
      const timeoutSeconds = Math.max(0, this.deadline - Date.now()) / 1000;
      const body = await call(url, { headers, timeoutSeconds }, (response) => this.bodyOf(response));
      const batches = body === undefined ? undefined : this.batchesIn(body);
      if (batches?.some(({ spans }) => spans.length > 0)) return batches;
      if (batches) break;
    }
    this.absent++;
    return [];
  }

  private async bodyOf(response: IncomingMessage): Promise<string | undefined> {
    const [{ name }, status] = [this.api, response.statusCode!];
    if (!succeeded(response)) {
      response.destroy();
      if (status === 404) return undefined;
      const advice =
        status < 400
          ? ', a redirect, which is not followed; set traces.url to where it leads'
          : status === 401 || status === 403
            ? '; check the credentials in traces.headers'
            : '';
      throw new HttpError(502, `${name} answered ${status}${advice}`);
    }
    const chunks: Buffer[] = [];
    for await (const chunk of response) {
      this.bytes += chunk.length;
      if (this.bytes > MOST_BYTES)
        throw new HttpError(502, `the run's traces are larger than ${MOST_BYTES / MIB} MiB; read them in ${name}`);
      chunks.push(chunk);
    }
    return String(Buffer.concat(chunks));
  }

  private batchesIn(body: string): Batch[] {
    try {
      return this.api.requestsIn(object(JSON.parse(body))).map((request) => new JsonBatch(request));
    } catch {
      throw new HttpError(502, `the answer from traces.url is no trace of ${this.api.name}'s; check it and traces.api`);
    }
  }

  private explained(error: unknown): HttpError {
    if (error instanceof HttpError) return error;
    return error instanceof Timeout
      ? new HttpError(504, `${this.api.name} took more than ${MOST_SECONDS} seconds`)
      : new HttpError(502, `${this.api.name} cannot be reached: ${causeOf(error)}`);
  }
}

/** @throws HttpError if no step of the run could be had. */
export async function downloadConversation(run: RunSummary, config: Config): Promise<Conversation> {
  const [download, traces] = [new Download(config.traces), tracesOf(run)];
  const [found] = await conversationsIn(download.batches(traces.slice(0, MOST_TRACES)), [run], config);
  const { failure, absent, api } = download;
  const young = Date.now() - run.at < YOUNG_MS;
  const what =
    absent === 0
      ? "all of the run's spans"
      : traces.length === 1
        ? 'its trace'
        : `${absent} of its ${traces.length} traces`;
  const lack = young
    ? `${api.name} does not have ${what} yet; spans can take a minute to arrive there, unless sampling drops them`
    : absent === 0
      ? `${api.name} does not have ${what}, so a trace was cut by a limit or lost some on the way`
      : `${api.name} does not have ${what}, which may have expired there or been dropped by sampling`;
  if (!found) throw failure ?? new HttpError(404, lack);
  const { messages, evidence, missing, steps } = found;
  const why = failure?.message ?? (traces.length > MOST_TRACES ? `only ${MOST_TRACES} traces are fetched` : lack);
  const short = steps < run.steps ? [`Only ${steps} of the run's ${run.steps} steps are here: ${why}.`] : [];
  return { messages, evidence, missing: [...short, ...missing] };
}
