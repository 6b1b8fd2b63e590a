// Reads token counts as an emitter states them. Each spells them its own way, so they are known by their words.
import type { Attributes, Value } from '../../otlp/span.js';
import { asCount, fields, isFields, parsed } from '../content/values.js';
import type { StatedTokens } from '../reading.js';

type Count = Exclude<keyof StatedTokens, `${string}Apart`>;

/** Numbers that come among the counts and use their words, but are no part of them. */
const OTHER = /cost|limit|budget|ratio|rate|time|(?:un|non_?)cached|priority$/i;

/** The first that fits a name counts. */
const COUNTS: [Count | undefined, RegExp][] = [
  [undefined, OTHER],
  ['inputTokens', /^(?:input|prompt)(?:_?token(?:s|_?count))?$/i],
  ['outputTokens', /^(?:output|completion|candidates)(?:_?token(?:s|_?count))?$/i],
  ['totalTokens', /^total(?:_?token(?:s|_?count))?$/i],
  ['hourWriteTokens', /(?:cache|ephemeral).{0,40}1h/i],
  ['briefWriteTokens', /(?:cache|ephemeral).{0,40}5m/i],
  ['cacheWriteTokens', /cache[._]?(?:creation|write)/i],
  ['cacheReadTokens', /cache[._]?(?:read|hit)|cached/i],
  ['reasoningTokens', /reasoning|thought|thinking/i],
];

const countNamed = (name: string): Count | undefined => COUNTS.find(([, pattern]) => pattern.test(name))?.[0];

/** One count often comes under two names, or beside its parts, so the largest stands. */
function keep(stated: StatedTokens, count: Count | undefined, value: Value | undefined): void {
  const tokens = asCount(value);
  if (count && tokens !== undefined) stated[count] = Math.max(tokens, stated[count] ?? 0);
}

/** Makes a reader of the attributes under a prefix. Spans share their lists of keys, so each list is searched once. */
export function tokensUnder(prefix: RegExp): (attributes: Attributes) => StatedTokens {
  const known = new WeakMap<readonly string[], [Count, number][]>();
  const search = (key: string, index: number): [Count, number][] => {
    const count = prefix.test(key) && countNamed(key.replace(prefix, ''));
    return count ? [[count, index]] : [];
  };
  return (attributes) => {
    const { keys } = attributes;
    if (!known.has(keys)) known.set(keys, keys.flatMap(search));
    const stated: StatedTokens = {};
    for (const [count, index] of known.get(keys)!) keep(stated, count, attributes.at(index));
    return stated;
  };
}

/** The counts in a usage object of a provider's API, LangChain, MLflow or Langfuse. Only those that it has are set. */
export function tokensIn(given: Value | undefined): StatedTokens {
  const usage = fields(parsed(given));
  // Langfuse's counts are buckets that do not overlap, so its `input` is only what no other bucket holds.
  const buckets = 'input' in usage || 'output' in usage;
  const stated: StatedTokens = {};
  let [moreInput, moreOutput] = [0, 0];
  for (const [name, value] of Object.entries(usage)) {
    const count = countNamed(name);
    if (isFields(value)) for (const part in value) keep(stated, countNamed(`${name}.${part}`), value[part]);
    else if (count) keep(stated, count, value);
    else if (/^tool_?use_?prompt_?token_?count$/i.test(name)) moreInput += asCount(value) ?? 0;
    else if (!buckets || OTHER.test(name)) continue;
    else if (name.includes('input')) moreInput += asCount(value) ?? 0;
    else if (name.includes('output')) moreOutput += asCount(value) ?? 0;
  }
  const { inputTokens: input, outputTokens: output = 0, totalTokens: total } = stated;
  if (input === undefined) return stated;
  if (!total || total >= input + output + moreInput + moreOutput) {
    stated.inputTokens = input + moreInput;
    if (moreOutput) stated.outputTokens = output + moreOutput;
  }
  // Without a total, only the form tells: Anthropic's and Bedrock's for the cache, and Gemini's for thoughts.
  const has = (pattern: RegExp): boolean => Object.keys(usage).some((name) => pattern.test(name));
  const cachesApart = buckets || (has(/^input_?tokens$/i) && has(/^cache_?(?:read|creation|write)_?input_?tokens$/i));
  stated.cacheApart = !total && cachesApart && has(/cache|ephemeral/i);
  stated.reasoningApart = !total && (has(/^thoughts_?token_?count$/i) || (buckets && has(/reasoning|thinking/i)));
  return stated;
}
