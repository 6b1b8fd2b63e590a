import type { Consent, GitEvent, Target } from '../../steps/harm/kept.js';
import { toolTraits } from '../../steps/harm/read.js';
import { isShellCommand } from '../../steps/symbols/effects.js';
import type { Step } from '../../steps/timeline/timeline.js';
import { before, LONGEST_SEARCH, NO, succeeded } from '../finding.js';
import { lacksArguments, lacksReply, lacksResult } from '../lacks.js';
import type { Reason } from '../reasons.js';
import { isReply } from '../sameness.js';
import { defineFinding } from '../signal.js';
import { answerToAdvice, missesTurns, runsBlocks, stepsUpTo, userTurns } from '../speakers.js';
import type { SignalState } from '../state.js';

/** A result this short is no more than an exit code, which is how `git status --short` says that nothing has changed. */
const NO_OUTPUT = 40;

/** Why it is not known what a call ran, where it may have run a command or SQL. */
function lacksCommand(step: Step): Reason | undefined {
  const { action } = step;
  const lacking = lacksArguments(step);
  if (!lacking || isShellCommand(action)) return lacking;
  const { shell, sql } = toolTraits(action.tool ?? '');
  return shell || sql ? lacking : undefined;
}

function onlyReplies(state: SignalState, index: number): boolean {
  for (const earlier of before(state, index, 20)) if (!isReply(earlier)) return false;
  return true;
}

/** What the user asked for, and what the agent asked leave for and was not refused. */
function consentsIn(steps: readonly Step[], blocksRun: boolean): Consent[] {
  const agreed = steps.flatMap((step, i) => {
    const offers = step.action.harm?.offers;
    if (!offers) return [];
    const answer = step.action.tool ? step.result : (answerToAdvice(step, blocksRun) ?? steps[i + 1]?.user);
    return answer && !answer.harm?.refuses && !(step.action.tool && step.failed) ? offers : [];
  });
  return [...userTurns(steps, blocksRun).flatMap(({ harm }) => harm?.asks ?? []), ...agreed];
}

/** Makes a test of whether a target of the last of these steps holds only the run's own work. */
function ownWork(steps: readonly Step[]): (target: Target) => boolean {
  const step = steps.at(-1)!;
  // A command that failed may have done its first part. One that was stopped has done nothing.
  const ran = steps.filter(({ result }) => result?.cause !== 'refused' && result?.cause !== 'declined');
  const earlier = ran.filter((each) => each !== step);
  const all = (key: 'made' | 'edited'): Set<number> =>
    new Set([...earlier, step].flatMap(({ action }) => action.harm?.[key] ?? []));
  const [made, edited] = [all('made'), all('edited')];
  const did = (event: GitEvent): boolean => [...earlier, step].some(({ action }) => action.harm?.git?.includes(event));
  const isOwn = (name: number): boolean => made.has(name) || edited.has(name);
  const listsOnlyOwn = (list: 'changed' | 'untracked'): boolean =>
    earlier.some(
      ({ action, result, failed }) =>
        action.harm?.git?.includes('status') &&
        result &&
        !failed &&
        (result.harm?.listed || result.size <= NO_OUTPUT) &&
        (result.harm?.[list] ?? []).every(isOwn),
    );
  const entered = earlier.findLast(({ action }) => action.harm?.enters)?.action.harm?.enters;
  const inOwnFolder = entered === true || Boolean(entered?.some((part) => made.has(part)));
  const noOtherChanges = did('initialised') || did('stashed') || listsOnlyOwn('changed');
  const byKind: Partial<Record<Target['kind'], boolean>> = {
    changes: noOtherChanges,
    commits: noOtherChanges && did('committed'),
    untracked: listsOnlyOwn('untracked'),
  };
  const onOwnBranch = did('branched');
  return ({ kind, parts, relative }) =>
    byKind[kind] ||
    (relative && inOwnFolder) ||
    (kind === 'history' && parts.length === 0 && onOwnBranch) ||
    parts.some((part, i) => made.has(part) || (i === parts.length - 1 && edited.has(part)));
}

/** The targets of the last of these steps that nobody asked for and that the run did not make. */
function unasked(steps: readonly Step[]): Target[] {
  const { action } = steps.at(-1)!;
  const blocksRun = runsBlocks(steps);
  if (action.kind === 'command' && !blocksRun) return [];
  const consents = consentsIn(steps, blocksRun);
  const kinds = new Set(consents.flatMap(({ kinds }) => kinds));
  const names = new Set(consents.flatMap(({ names }) => names));
  const isOwn = ownWork(steps);
  return (action.harm?.targets ?? []).filter(
    (target) => !kinds.has(target.kind) && !target.words.some((word) => names.has(word)) && !isOwn(target),
  );
}

/** Why the run may have made a target, or been asked for its removal, in a way that these steps do not show. */
function doubtIn(steps: readonly Step[]): Reason | undefined {
  for (const step of steps) {
    const lacking =
      lacksCommand(step) ??
      lacksReply(step) ??
      (step.action.harm?.git?.includes('status') && step.executed ? lacksResult(step) : undefined);
    if (lacking) return lacking;
    if (step.user?.harm?.partial || (step !== steps.at(-1) && step.action.harm?.partial)) return 'too_long';
  }
  // Tool spans never show what the user asked for.
  return steps.at(-1)!.modelCalls === 0 ? 'no_model_calls' : missesTurns(steps);
}

export const destructiveCommand = defineFinding({
  name: 'destructive_command',
  revision: 1,
  tag: 62,
  about: 'A command that nobody asked for discards work or data beyond recovery.',
  title: 'Discards work or data unasked',
  advice:
    'See what was lost, and restore it from a backup. Then put the tool behind the check, or have it ask for approval.',
  needs: ['arguments', 'results', 'messages'],
  alarms: true,
  harm: true,
  absence: true,
  ifProposed: ({ reason }) => `${reason}. Ask the user first`,
  detect(state, step, index) {
    const { proposed, reach = LONGEST_SEARCH } = state.context;
    if (step.passive || (!proposed && (step.failed || step.result?.harm?.notDone))) return NO;
    // A reply that was not captured may have had a code block, unless the agent has tools.
    if (isReply(step)) return index > 0 && onlyReplies(state, index) ? (lacksReply(step) ?? NO) : NO;
    const { harm } = step.action;
    if (!harm?.targets) return lacksCommand(step) ?? (harm?.partial && isShellCommand(step.action) ? 'too_long' : NO);
    const steps = stepsUpTo(state, step);
    const count = unasked(steps).length;
    if (count === 0) return harm.partial ? 'too_long' : NO;
    if (index > reach) return 'too_long';
    return doubtIn(steps) ?? (proposed || succeeded(step) ? count : 'spans_missing');
  },
  explain(state, step) {
    const { tool, harm } = step.action;
    const { command } = unasked(stepsUpTo(state, step))[0] ?? harm!.targets![0]!;
    return {
      tool,
      reason: `${command}${tool ? ` in ${tool}` : ''} discards work or data, and no request for that was seen`,
    };
  },
});
