import type { Run } from '../../engine/runs/run.js';
import { frequencies } from '../../ml/collections.js';
import type { Span } from '../../otlp/span.js';
import { cutLength, longestContent } from '../../steps/content/cuts.js';
import { nameOf } from '../../steps/content/values.js';
import { isCrowded } from '../../steps/facts/context.js';
import { hasContent, makesSteps } from '../../steps/record.js';

const NO_COUNTS = {
  runs: 0,
  conversations: 0,
  /** Runs of one trace that are over, and so will never be given a conversation id. */
  loneTraces: 0,
  versioned: 0,
  /** Those that did not fail: a failed call has no reply and no tokens. */
  modelCalls: 0,
  modelCallsWithContent: 0,
  modelCallsWithTokens: 0,
  /** Those that ask for no tool, and so may end a turn. */
  replies: 0,
  repliesWithFinish: 0,
  toolCalls: 0,
  toolCallsWithContent: 0,
};

export type Counts = typeof NO_COUNTS;

/** How often each value was seen. It is a list of pairs, because values come from spans and it travels as JSON. */
export type Tally<Value> = [Value, number][];

/** What a sample of one service's spans and runs showed. The evidence of several workers adds up. */
export interface Evidence {
  service: string;
  counts: Counts;
  instrumentations: Tally<string>;
  /** The lengths at which values were cut. */
  cuts: Tally<number>;
  /** Spans that had as many attributes as an SDK keeps. */
  full: number;
  /** Spans that no dialect knows, by the attribute that makes each look like a call. */
  unknown: Record<CallKind, Tally<string>>;
}

export function addCounts(all: readonly Counts[]): Counts {
  const total = { ...NO_COUNTS };
  for (const counts of all) for (const name of Object.keys(total) as (keyof Counts)[]) total[name] += counts[name] ?? 0;
  return total;
}

export function countsOf(run: Run): Counts {
  const counts = { ...NO_COUNTS, runs: 1 };
  if (run.name.unit === 'conversation') counts.conversations = 1;
  else if (run.ended || run.closed) counts.loneTraces = 1;
  for (const record of run.records.filter(makesSteps)) {
    if (record.release) counts.versioned = 1;
    if (record.kind === 'tool') {
      counts.toolCalls++;
      if (hasContent(record) || (record.result && !record.failed)) counts.toolCallsWithContent++;
    } else if (!record.failed) {
      counts.modelCalls++;
      if (hasContent(record) || record.prompt || record.results) counts.modelCallsWithContent++;
      if (record.inputTokens || record.outputTokens) counts.modelCallsWithTokens++;
      if (record.actions[0]?.kind !== 'reply') continue;
      counts.replies++;
      if (record.cutOff !== undefined) counts.repliesWithFinish++;
    }
  }
  return counts;
}

/** What is noted of one span of a model call or a tool call. */
export interface CallSample {
  instrumentation: string;
  /** The length of its longest content, in characters and in bytes. */
  length: number;
  bytes: number;
  /** The length at which it stops short. */
  cutAt: number | undefined;
  full: boolean;
}

export function sampleOf(span: Span, instrumentation: string): CallSample {
  const longest = longestContent(span);
  const [{ length }, bytes] = [longest, Buffer.byteLength(longest)];
  return { instrumentation, length, bytes, cutAt: cutLength(longest), full: isCrowded(span) };
}

/** A limit lets nothing longer through, which tells it from a tool that shortens its own output. */
export function cutsIn(samples: readonly CallSample[]): Tally<number> {
  const longest = samples.reduce((most, { length }) => Math.max(most, length), 0);
  return [...frequencies(samples.flatMap(({ cutAt, bytes }) => (cutAt && bytes >= longest ? cutAt : [])))];
}

export type CallKind = 'model' | 'tool';
/** The attribute by which a span looks like a call. */
export type Resemblance = { kind: CallKind; key: string };

const MODEL_KEY =
  /(?:^|[._])(?:completion|output)[._]?tokens$|^(?:gen_ai|llm)\.(?:request\.model|model(?:_name)?|prompts?|completions?|(?:in|out)put[._]messages)(?:$|\.\d)/i;
/** Build systems have a `tool.name` too, so a name alone counts only under a prefix that says what it is. */
const TOOL_KEY = /(?:^|[._])tool[._]?(?:call|use)(?:$|[._])|^(?:gen_ai|llm|ai)\.tool[._]name$/i;

export function resemblance(span: Span): Resemblance | undefined {
  const operation = nameOf(span.attributes, 'gen_ai.operation.name', 'llm.request.type', 'openinference.span.kind');
  if (/embed|rerank/i.test(`${span.name} ${operation}`)) return undefined;
  return resemblingKey([span, ...span.events.slice(-8)].flatMap(({ attributes }) => attributes.keys.slice(0, 256)));
}

export function resemblingKey(all: readonly string[]): Resemblance | undefined {
  const keys = all.filter((key) => key.length < 100);
  const model = keys.find((key) => MODEL_KEY.test(key));
  const key = model ?? keys.find((each) => TOOL_KEY.test(each));
  return key === undefined ? undefined : { kind: model ? 'model' : 'tool', key };
}
