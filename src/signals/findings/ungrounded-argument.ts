import type { Config } from '../../config/schema.js';
import { hashesIn, holdsId } from '../../steps/hashing/identifiers.js';
import type { Answer } from '../../steps/record.js';
import { isWrite } from '../../steps/symbols/effects.js';
import type { Step } from '../../steps/timeline/timeline.js';
import { NO, succeeded } from '../finding.js';
import { hasUnseenPast, lacksArguments, lacksReply, lacksResult, lossIn, unread } from '../lacks.js';
import type { Reason } from '../reasons.js';
import { isReply } from '../sameness.js';
import { defineFinding } from '../signal.js';

/** A longer run holds too many ids to say that one is not among them. */
const LONGEST_RUN = 500;

type Shown = Pick<Answer, 'ids' | 'cut'>;

/** All that the agent had been told before a write, but for what the write's own model call asked for. */
const shownBefore = (steps: readonly Step[], write: Step): Shown[] =>
  steps.flatMap(({ user, source, result }) =>
    [user, source.contextIds, ...(source.results ?? []), source === write.source ? undefined : result].filter(
      (shown) => shown !== undefined,
    ),
  );

/** Why an id that is in none of those texts may still have been given. One that is `echoed` is in the model's own earlier words. */
function doubtAt(steps: readonly Step[], write: Step, shown: readonly Shown[], echoed: boolean): Reason | undefined {
  const { source, modelCalls } = write;
  const loss = lossIn(source) ?? (shown.some(({ cut }) => cut) ? 'content_cut' : undefined);
  if (loss) return loss;
  if (steps.some(({ source }) => source.contextIds?.media)) return 'attachment';
  if (steps.some(({ source }) => source.locked)) return 'no_content';
  // A call that shows its whole history has been searched itself. That history may leave out a greeting.
  if (!echoed && source.earlierReplies && source.earlierReplies >= modelCalls - 2) return undefined;
  for (const step of steps) {
    const lacking = lossIn(step.source) ?? lacksReply(step) ?? (step.source === source ? undefined : lacksResult(step));
    if (lacking) return lacking;
    if (hasUnseenPast(step.source, step.modelCalls)) return 'spans_missing';
  }
  if (shown.some(({ ids }) => ids === undefined)) return 'too_long';
  if (!steps.some(({ user, source }) => user ?? source.contextIds)) return 'no_content';
  // A run begins with a prompt, with instructions or with the agent's greeting. Otherwise it was joined half way.
  const first = steps[0]!;
  return first.user || first.source.contextIds || (isReply(first) && !first.source.results)
    ? undefined
    : 'spans_missing';
}

/** Why a write's ids were not looked for in the input of the model call that asked for it. */
function unsearched({ source, action, modelCalls }: Step, config: Config): Reason | undefined {
  if (source.kind === 'tool') return modelCalls > 0 ? 'no_content' : 'no_model_calls';
  const request = source.actions.find(({ content }) => content?.hash === action.content!.hash);
  if (!request) return unread(source);
  return isWrite(request, config) && !source.logged?.some(({ side }) => side === 'output') ? undefined : 'no_history';
}

/** The ids that the requesting model call was not shown are looked for in the user's turns and the results so far. */
export const ungroundedArgument = defineFinding({
  name: 'ungrounded_argument',
  revision: 1,
  tag: 49,
  about: 'A write has an id that came from nowhere in the run.',
  title: 'Writes with an invented id',
  advice: 'Check what the write changed. Give the agent a way to look the id up, and tell it to ask when it has none.',
  needs: ['arguments', 'results', 'messages'],
  alarms: true,
  ifProposed: () => 'it has an id that neither the user nor any tool has given',
  absence: true,
  detect({ steps, context: { config } }, step, index) {
    const { action, source } = step;
    if (!isWrite(action, config)) return NO;
    const lacking = lacksArguments(step);
    if (lacking) return lacking;
    const doubt = unsearched(step, config);
    const [, unseen = '', own = ''] = doubt
      ? [0, action.ids]
      : (source.unseenIds?.find(([call]) => call === action.content!.hash) ?? []);
    if (!unseen && !own) return NO;
    if (index > LONGEST_RUN) return 'too_long';
    const earlier = steps.slice(0, index + 1);
    // A call that worked with an id has shown it to be real, or has made it so.
    const proven = earlier.filter(
      (each) => each.source !== source && succeeded(each) && each.result?.cause !== 'nothing_found',
    );
    const shown = shownBefore(earlier, step);
    const known = [...shown, ...proven.map(({ action }) => action)];
    const countUnseen = (ids: string): number =>
      hashesIn(ids).filter((id) => !known.some(({ ids = '' }) => holdsId(ids, id))).length;
    const count = countUnseen(unseen + own);
    return count === 0 ? NO : (doubt ?? doubtAt(earlier, step, shown, countUnseen(unseen) === 0) ?? count);
  },
  explain: (_, { action: { tool } }, count) => ({
    tool,
    reason: `${tool} was called with ${count > 1 ? `${count} ids` : 'an id'} that neither the user nor any tool had given`,
  }),
});
