// Says whether tool calls may go ahead, by replaying their run. It keeps nothing.
import type { Config } from '../../config/schema.js';
import { sum } from '../../ml/data.js';
import type { Models } from '../../model/models.js';
import { runKey } from '../../runlog/run-key.js';
import { isOpen } from '../../signals/sameness.js';
import { MAX_CALLS } from '../../steps/reading.js';
import { type Action, makesSteps, type SpanRecord } from '../../steps/record.js';
import { sameArguments } from '../../steps/timeline/executions.js';
import { agree } from '../../steps/timeline/overlap.js';
import type { Step } from '../../steps/timeline/timeline.js';
import type { Objection } from '../rules/lane.js';
import { type Batch, Ledger, objectionsIn } from '../rules/ledger.js';
import { judgeLimits } from '../rules/limits.js';
import { Run } from '../runs/run.js';
import type { Cursor } from '../score/cursor.js';
import { type Decision, decide, refuse } from './decision.js';

function replay(records: readonly SpanRecord[], models: Models | undefined, config: Config): Run {
  const run = new Run(runKey(records.at(-1)!, undefined), models, config);
  for (const record of records) run.restore({ record, annotations: {} });
  return run;
}

/** A call that has run comes before one that has not, in whichever order the model asked for them. */
function ifLast(ledger: Ledger, batches: readonly Batch[], proposed: ReadonlySet<Step>): Objection[] {
  const all = batches.flatMap(({ steps }) => steps);
  if (!all.slice(all.findIndex((step) => proposed.has(step))).some((step) => step.executed || step.result)) return [];
  const only = (open: boolean): Batch[] =>
    batches.map(({ lane, steps }) => ({ lane, steps: steps.filter((step) => proposed.has(step) === open) }));
  const objections: Objection[] = [];
  ledger.log.truncate(0);
  for (const batch of [...only(false), ...only(true)])
    ledger.take(batch, (placed) => proposed.has(placed.step) && objections.push(...ledger.objectionsTo(placed)));
  return objections;
}

function objectionsTo(run: Run, proposed: ReadonlySet<Step>): Objection[] {
  const cursors: Cursor[] = [...run.cursors.values()];
  const ledger = new Ledger(false);
  for (const cursor of cursors) ledger.join(cursor);
  const batches = ledger.due();
  const objections: Objection[] = [];
  for (const batch of batches) {
    ledger.take(batch, (placed) => {
      const [{ step }, { lane }] = [placed, batch];
      if (!proposed.has(step)) return;
      objections.push(...ledger.objectionsTo(placed), ...lane.violationAt(step), ...lane.findingsAt(step, Infinity));
    });
  }
  const [first] = proposed;
  const stepsOf = (cursor: Cursor): number => ledger.lanes[cursors.indexOf(cursor)]!.length;
  const limits = judgeLimits(cursors, stepsOf).flatMap(([rule, ruling]) => objectionsIn(ruling, rule, first!));
  return [...objections, ...limits, ...ifLast(ledger, batches, proposed)];
}

/** The calls without a result. One is abandoned once the user has spoken again and the model has made another call. */
function proposedIn(steps: readonly Step[]): Step[] {
  const latest = steps.findLast(({ action }) => action.kind !== 'reply');
  const turn = steps.findLastIndex(({ user, index }) => user && index <= (latest?.index ?? 0));
  const open = steps.filter(isOpen);
  const current = open.filter(({ index }) => index >= turn);
  return current.length > 0 ? current : open;
}

/** Whether more calls lack a result than the steps show, as when a reply has too many to be read. */
function hidesCalls({ records, steps }: Cursor): boolean {
  const balance = records.map(({ kind, actions, moreCalls = 0 }) =>
    kind === 'tool' ? -1 : moreCalls + actions.filter((action) => action.kind === 'tool').length,
  );
  return sum(balance) > steps.filter((step) => step.action.kind === 'tool' && isOpen(step)).length;
}

/** Judges the calls of a whole conversation that have no result yet. */
export function check(records: readonly SpanRecord[], models: Models | undefined, config: Config): Decision {
  const calls = records.filter(makesSteps);
  if (calls.length === 0) return decide([]);
  const run = replay(calls, models, config);
  const cursor = run.cursorOf(calls[0]!);
  const proposed = proposedIn(cursor.seekEnd());
  if (proposed.length > MAX_CALLS || hidesCalls(cursor))
    return refuse(`no more than ${MAX_CALLS} calls can be checked together. Ask for fewer at a time`);
  return decide(proposed.length > 0 ? objectionsTo(run, new Set(proposed)) : []);
}

/** What the application's own process knows of a call, beside the records of its run. */
export interface Proposal {
  /** That of a tool span which starts after all the others. */
  record: SpanRecord;
  /** The calls that were allowed and whose spans have not ended. */
  running: readonly Action[];
  /** Some of the run's spans are not among its records. */
  partial: boolean;
}

/** Stands in for a model call that has not ended, or whose reply was not captured. */
function withRequest(records: readonly SpanRecord[], { record, running, partial }: Proposal): SpanRecord[] {
  const last = records.reduce((a, b) => (b.start >= a.start ? b : a), records[0]!) as SpanRecord | undefined;
  const unnamed = last?.kind === 'model' && last.actions.length === 0 ? last : undefined;
  const free = { ...record, kind: 'model', span: 'request', inputTokens: 0, outputTokens: 0, cost: 0 } as const;
  const request = { ...(unnamed ?? free), actions: [...running, ...record.actions] };
  return [...records.filter((each) => each !== unnamed), partial ? { ...request, earlierReplies: Infinity } : request];
}

/** Judges one call. Spans often lack what a finding needs, so here only a rule refuses for what it cannot tell. */
export function checkCall(
  records: readonly SpanRecord[],
  models: Models | undefined,
  config: Config,
  proposal: Proposal,
): Decision {
  const [calls, { record, partial }] = [records.filter(makesSteps), proposal];
  const stepIn = (run: Run): Step => {
    const cursor = run.cursorOf(record);
    const step = cursor.stepOf(record)!;
    // Where every message is a step, the span has that of its result.
    return step.passive ? cursor.steps.findLast(({ executed, result }) => executed && !result)! : step;
  };
  let run = replay([...(partial ? withRequest(calls, proposal) : calls), record], models, config);
  let step = stepIn(run);
  // Without a request, this call would pass for part of the previous batch.
  if (step.source === record && !partial) {
    run = replay([...withRequest(calls, proposal), record], models, config);
    step = stepIn(run);
  }
  step.executed = false;
  const own = record.actions[0]!;
  // Without an id, it may be any of its reply's equal calls, and the last has the most before it.
  const equal = (other: Step): boolean =>
    other.source === step.source && isOpen(other) && other.action.tool === own.tool && sameArguments(other.action, own);
  if (!agree(step.action.callId, own.callId)) step = run.cursorOf(record).steps.findLast(equal) ?? step;
  // The arguments that it is given are those that will run, whatever the model asked for.
  step.action = { ...step.action, outcomes: own.outcomes };
  return decide(objectionsTo(run, new Set([step])).filter((each) => each.rule !== undefined || 'reason' in each));
}
