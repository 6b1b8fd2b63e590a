// The rules that limit what a whole run may spend.
import { LIMITS, type Rule } from '../../config/rules.js';
import { sum } from '../../ml/data.js';
import type { Annotations } from '../../signals/attributes.js';
import type { Reason } from '../../signals/reasons.js';
import type { Cursor } from '../score/cursor.js';
import { Usage } from '../score/usage.js';
import type { Ruling } from './step-rule.js';
import { reasonOf } from './wording.js';

/** What is spent is at least what the spans show, so a limit that is not passed is kept only if they show it all. */
function doubtOf({ max_tokens, max_cost }: Rule, cursors: readonly Cursor[]): Reason | undefined {
  if (!max_tokens && !max_cost) return undefined;
  const usages = cursors.map(({ usage }) => usage);
  if (usages.every(({ modelCalls }) => modelCalls === 0)) return 'no_model_calls';
  const unpriced = max_cost && usages.some(({ unpriced }) => unpriced > 0);
  if ((max_tokens || unpriced) && usages.some(({ uncounted }) => uncounted > 0)) return 'no_tokens';
  return unpriced ? 'no_price' : undefined;
}

function judge(rule: Rule, own: readonly Cursor[], steps: number): Ruling {
  const totals: Annotations = {};
  Usage.report(own, totals);
  const spent = {
    max_steps: [steps, 'steps'],
    max_tokens: [(totals['run.input_tokens'] ?? 0) + (totals['run.output_tokens'] ?? 0), 'tokens'],
    max_cost: [sum(own.map(({ usage }) => usage.knownCost)), 'US dollars'],
  } as const;
  const limit = LIMITS.find((key) => spent[key][0] > (rule[key] ?? Number.POSITIVE_INFINITY));
  if (limit)
    return { broken: reasonOf(rule, `the run has come to ${spent[limit].join(' ')}, and ${rule[limit]} are allowed`) };
  const doubt = doubtOf(rule, own);
  return doubt && { doubt };
}

/** Each limit that is passed or in doubt. `stepsOf` counts an agent's steps. */
export function judgeLimits(
  cursors: readonly Cursor[],
  stepsOf: (cursor: Cursor) => number,
): [Rule, NonNullable<Ruling>][] {
  const limits = new Set(cursors.flatMap(({ config }) => config.rules.filter(({ step }) => !step)));
  return [...limits].flatMap((rule): [Rule, NonNullable<Ruling>][] => {
    const own = cursors.filter(({ config }) => config.rules.includes(rule));
    const ruling = judge(rule, own, sum(own.map(stepsOf)));
    return ruling ? [[rule, ruling]] : [];
  });
}
