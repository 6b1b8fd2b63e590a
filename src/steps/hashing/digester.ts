import type { Config } from '../../config/schema.js';
import type { Span, Value } from '../../otlp/span.js';
import { Conditions } from '../conditions.js';
import { looksCut } from '../content/cuts.js';
import { argumentText, particularsOf, resultOf, targetText } from '../content/payload.js';
import { plainResult, textWithin } from '../content/plain-values.js';
import { fields, flatText, isFields, parsed } from '../content/values.js';
import { errorIn } from '../failures/error-text.js';
import { errorOf, isPause } from '../failures/failure.js';
import { causeIn, type Outcome, outcomeOf, testsFail } from '../failures/outcome.js';
import { denialIn } from '../failures/verdicts.js';
import { harmOfAnswer } from '../harm/read.js';
import { deniedVerbs, doneAlready } from '../language/verbs.js';
import type { ToolReading } from '../reading.js';
import type { Action, Answer } from '../record.js';
import { matcherOf } from '../symbols/effects.js';
import { type Fingerprint, Fingerprinter } from './fingerprint.js';
import { identifiersIn, namedReferences } from './identifiers.js';
import { withoutNoise } from './noise.js';

/** What a tool span says of how its call went, apart from its result. */
export interface ToolStatus {
  error: string | undefined;
  failed: boolean;
}

interface Digest {
  content: Fingerprint;
  target: number;
  ids: string | undefined;
  aim: string;
}

interface Arguments {
  digest: Digest;
  particulars: Pick<Action, 'keys' | 'stamp' | 'query' | 'references'>;
}

/** Longer texts are not worth looking up: V8 hashes only their length. */
const LONGEST_CACHED = 16_000;
/** Users' expressions see only this much of a result. */
const MATCHED_TEXT = 8192;
/** A longer result is no check's verdict, but for a flag among its own fields. */
const LONGEST_VERDICT = 600;
const LONGEST_ERROR = 4000;

function denialsIn(result: Value | undefined, text: string): string[] | undefined {
  if (text.length > LONGEST_VERDICT) return deniedVerbs(fields(result));
  const plain = plainResult(result);
  const [verbs, denial] = [deniedVerbs(fields(plain)), denialIn(plain)];
  return denial && !verbs?.includes(denial) ? [...(verbs ?? []), denial] : verbs;
}

/** An MCP server may send its error as a block of text, with no flag that says so. */
function outcomeWithin(result: Value | undefined, text: string, command: boolean): Outcome {
  const outcome = outcomeOf(result, text, command);
  const inner = outcome.failed || text.length > LONGEST_ERROR ? undefined : textWithin(result);
  return inner === undefined ? outcome : outcomeOf(inner, inner, command);
}

function cached<Kept>(cache: Map<string, Kept>, text: string, make: () => Kept): Kept {
  if (text.length > LONGEST_CACHED) return make();
  let kept = cache.get(text);
  if (!kept) {
    kept = make();
    cache.set(text, kept);
  }
  return kept;
}

/** Nothing, for a call that waits for approval. */
export function statusOf(call: ToolReading, span: Span): ToolStatus | undefined {
  if (call.paused || isPause(span)) return undefined;
  const error = errorOf(span);
  return { error, failed: Boolean(call.failed) || error !== undefined };
}

/** Reduces arguments and results to sizes and hashes. Each comes on two spans, often of one request, and is read once. */
export class Digester extends Fingerprinter {
  private readonly results = new Map<string, Answer | undefined>();
  private readonly names = new Map<string, number>();
  private readonly calls = new Map<string, Digest>();
  private readonly parses = new Map<string, Value | undefined>();
  private readonly objects = new Map<Value, Arguments>();
  private asked: (Pick<Config, 'rules' | 'agents'> & { conditions: Conditions }) | undefined;

  /** With `verbatim`, content comes from the agent itself, so none of it is cut or hidden. */
  constructor(
    readonly config: Config,
    readonly verbatim: boolean,
  ) {
    super(config.hash_key, config.learn.words && !verbatim);
  }

  /** Those of the rules as they are now, since a reload replaces them. */
  get conditions(): Conditions {
    const { rules, agents } = this.config;
    if (this.asked?.rules !== rules || this.asked.agents !== agents)
      this.asked = { rules, agents, conditions: new Conditions(this.config, this.verbatim) };
    return this.asked.conditions;
  }

  /** Call after each request, which content must not outlive. */
  clear(): void {
    for (const cache of [this.results, this.calls, this.names, this.parses, this.objects])
      if (cache.size > 0) cache.clear();
  }

  /** A tool's span often repeats its request's arguments. They are then one object, which is digested once. */
  parse(given: Value | undefined): Value | undefined {
    const value = typeof given === 'string' ? cached(this.parses, given, () => parsed(given)) : given;
    return isFields(value) ? value : given;
  }

  ofArguments(args: Value, pattern: string | undefined): Arguments {
    const known = this.objects.get(args);
    if (known) return known;
    const [text, aim] = [argumentText(args), targetText(args)];
    const read = (): Digest => ({ content: this.of(text), target: this.hash(aim), ids: this.idsIn(aim), aim });
    const digest = cached(this.calls, text, read);
    const made = { digest: digest.aim === aim ? digest : read(), particulars: this.particularsOf(args, pattern) };
    if (isFields(args)) this.objects.set(args, made);
    return made;
  }

  /** Only those that the arguments have, since an object with fewer keys packs smaller. */
  private particularsOf(args: Value, pattern: string | undefined): Arguments['particulars'] {
    const { keys, stamp, query = pattern } = particularsOf(args);
    const references = namedReferences(args, this.seed);
    return {
      ...(keys !== undefined && { keys: cached(this.names, keys, () => this.hash(keys)) }),
      ...(stamp !== undefined && { stamp: this.hash(stamp) }),
      ...(query && { query: { hash: this.hash(query), sketch: this.sketchOf(query) } }),
      ...(references && { references }),
    };
  }

  /** A tool's result, without its envelope. Nothing, if it was not captured. */
  ofResult(given: Value | undefined, command = false): Answer | undefined {
    if (given === undefined) return undefined;
    const read = (): Answer | undefined => {
      const result = resultOf(given);
      return result === undefined ? undefined : this.ofAnswer(result, command, given);
    };
    return typeof given === 'string' && !command ? cached(this.results, given, read) : read();
  }

  /** The error that a span reports in place of a result. */
  ofError(error: string, command: boolean): Answer {
    const answer = this.ofAnswer(error, command, error, true);
    return command ? answer : { ...answer, cause: causeIn(error) };
  }

  /** A result, a command's output or a user's turn. */
  ofAnswer(result: Value | undefined, command: boolean, given = result, stated = false): Answer {
    const text = flatText(result);
    const { size, hash, sketch, words } = this.of(text);
    const { failed, cause, document } = outcomeWithin(result, text, command);
    const cut = looksCut(text, given) || undefined;
    const already = failed || stated ? doneAlready(text) : undefined;
    const quiet = withoutNoise(text, failed || stated);
    const answer: Answer = {
      size,
      hash,
      sketch,
      words,
      failed,
      callId: undefined,
      cause,
      stable: quiet === text ? undefined : this.hash(quiet),
      ids: cut ? undefined : this.idsIn(text),
      denies: command ? undefined : denialsIn(result, text),
      failsFor: this.config.failures.length > 0 ? this.failuresIn(given, text) : undefined,
    };
    const error = failed || stated ? errorIn(text) : undefined;
    if (error) answer.error = error;
    if (testsFail(text)) answer.testsFail = true;
    const harm = harmOfAnswer(this, text);
    if (harm) answer.harm = harm;
    return cut || document || already ? { ...answer, cut, document, already } : answer;
  }

  idsIn(text: string): string | undefined {
    return identifiersIn(text, this.seed);
  }

  /** An expression may be written for the result as the trace shows it, or for the text within it. */
  private failuresIn(given: Value | undefined, text: string): string[] | undefined {
    const forms = [typeof given === 'string' ? given : (JSON.stringify(given) ?? ''), text];
    const tools = this.config.failures
      .filter(({ result }) => forms.some((form) => matcherOf(result)(form.slice(0, MATCHED_TEXT))))
      .map(({ tool }) => tool ?? '');
    return tools.length > 0 ? tools : undefined;
  }
}
