import { nameOf } from '../content/values.js';
import type { FactTable, Source } from '../fact.js';
import type { CallError } from '../failures/error-class.js';
import { errorIn } from '../failures/error-text.js';
import { errorOf, errorTextOf, exceptionTypeOf, isPause, modelFailed } from '../failures/failure.js';
import { causeIn, wasStopped } from '../failures/outcome.js';
import { withoutNoise } from '../hashing/noise.js';
import { isCall } from '../record.js';
import { failedBy } from '../symbols/effects.js';

function readError({ record, span }: Source): CallError | undefined {
  if (!record.failed) return undefined;
  const status = span.attributes.get('http.response.status_code');
  return errorIn(`${Number(status) >= 400 ? `HTTP ${status} ` : ''}${errorTextOf(span)}`.trim());
}

const STEP_LIMIT =
  /max(?:imum)?.?(?:number of )?(?:turns|steps|iter|llm.?calls)|(?:recursion|usage|request|step|turn|iteration|calls?).?limit|GraphRecursion/i;

/** These frameworks raise an error at their limit on steps. If one of their agents stops on a tool's result without, it was set to. */
const RAISES_AT_LIMIT = /openai_agents|^pydantic-ai$|^gcp\.vertex\.agent$/;

const AT_LIMIT =
  /(?:^|[._-])(?:length|max[_-]?(?:output|completion|new)?[_-]?tokens?|token[_-]limit|context[_-]?(?:window|length)\w{0,12})$/i;
/** OpenAI's Agents SDK and its client turn such a reply into an error. */
const RAISED_AT_LIMIT = /incomplete.{0,100}max_output_tokens|LengthFinishReason|length limit was reached/;
const NO_REASON = /^(?:unknown|none|null|undefined|\w{0,20}unspecified)$/i;

export const FAILURES = {
  failed: {
    tag: 3,
    content: false,
    mask: ({ failed, failedByContent }) => (failedByContent ? undefined : failed),
    clear: (failed, { failedByContent }) => (failedByContent ? undefined : failed),
    model: ({ span }, call) => modelFailed(call, span) || undefined,
    tool({ record: { actions, result } }, _, status) {
      const byResult = result !== undefined && failedBy(actions[0]!, result);
      // Many shell tools turn any exit code but 0 into an error, also that of a search which found nothing.
      return byResult || (status?.failed && result?.cause !== 'exit_1') || undefined;
    },
  },
  failedByContent: {
    tag: 4,
    content: true,
    tool: ({ record }, _, status) => (status?.failed ? undefined : record.failed),
  },
  error: { tag: 54, content: false, model: readError, tool: readError },
  modelError: {
    tag: 19,
    content: false,
    // An error may quote the prompt.
    clear: (error) => (error.hash === undefined ? error : { ...error, hash: undefined }),
    model({ record, span, digester }) {
      if (!record.failed) return undefined;
      const error = `${nameOf(span.attributes, 'error.type') ?? ''} ${errorOf(span) ?? ''}`.slice(0, 1000);
      // An error about the prompt's length names a length that grows.
      const hash = digester.hash(withoutNoise(error, true).replace(/\d{4,}/g, '#'));
      return {
        hash,
        transient: causeIn(error) === 'transient',
        stopped: wasStopped(`${exceptionTypeOf(span)} ${error}`),
      };
    },
  },
  halt: {
    tag: 55,
    content: false,
    span({ record, span }) {
      if (isCall(record)) return undefined;
      if (isPause(span)) return 'paused';
      if (errorOf(span) === undefined)
        return record.kind === 'agent' && RAISES_AT_LIMIT.test(span.scope) ? 'returned' : undefined;
      const text = errorTextOf(span);
      return STEP_LIMIT.test(text) ? 'limit' : wasStopped(text) ? 'stopped' : 'error';
    },
  },
  paused: { tag: 9, content: false, tool: (_, __, status) => !status || undefined },
  cutOff: {
    tag: 32,
    content: false,
    model({ record, span }, { finish }) {
      if (record.failed)
        return RAISED_AT_LIMIT.test(`${exceptionTypeOf(span)} ${errorOf(span)?.slice(0, 1000)}`) || undefined;
      return finish && !NO_REASON.test(finish) ? AT_LIMIT.test(finish) : undefined;
    },
  },
} satisfies FactTable;
