// Says whether tool calls may go ahead, by replaying their run. It keeps nothing.
import type { Config } from '../config/schema.js';
import type { AgentModel, Models } from '../model/models.js';
import { raisesAlarm } from '../risk/alarm-policy.js';
import { runKey } from '../runlog/run-key.js';
import { before, NO } from '../signals/finding.js';
import { awaited, sameCall } from '../signals/sameness.js';
import { agree } from '../steps/overlap.js';
import { type Action, type Answer, makesSteps, type SpanRecord } from '../steps/record.js';
import { spoken } from '../steps/symbols.js';
import type { Step } from '../steps/timeline.js';
import { Run } from './runs/run.js';
import type { Cursor } from './score/cursor.js';
import { judgeRules } from './score/rules.js';

/** Whether some proposed calls may go ahead. */
export interface Decision {
  allow: boolean;
  /** Why not, in words to hand back to the model as the call's result. */
  reason?: string;
  /** The rule that refuses them. */
  rule?: string;
  /** What the calls would show, including findings that only mark. */
  findings: string[];
}

interface Objection {
  name: string;
  rule?: string;
  reason: string;
  alarms: boolean;
  step: Step;
}

const isRefusal = (answer: Answer | undefined): boolean => answer?.cause === 'refused';

/** The findings that a call would show, if it went as the latest such call did. */
function findingsAt(cursor: Cursor<AgentModel>, step: Step): Objection[] {
  const state = cursor.stateAt(0);
  const predictor = cursor.model?.predictorFor(cursor.hasContent);
  const like = [...before(state, step.index)].find((earlier) => !awaited(earlier) && sameCall(earlier, step));
  const { result, failed, executed } = step;
  Object.assign(step, { result: like?.result, failed: like?.failed ?? false, executed: true });
  const found = state.context.detectors!.flatMap((detector) => {
    const count = detector.ifProposed ? detector.detect(state, step, step.index) : NO;
    if (count === NO || typeof count === 'string') return [];
    const finding = { detector, step, count, ...detector.explain(state, step, count) };
    const alarms = raisesAlarm(finding, cursor.config, predictor);
    return { name: detector.name, reason: detector.ifProposed!(finding), alarms, step };
  });
  Object.assign(step, { result, failed, executed });
  return found;
}

/**
 * The records as if the calls that were refused had never been asked for. A refusal is not the tool's answer, so it must
 * neither end a loop nor begin one, and it takes no step in a declared machine.
 */
function withoutRefused(records: readonly SpanRecord[]): SpanRecord[] {
  const kept: SpanRecord[] = [];
  const refused = new Map<string | undefined, number>();
  // Left in a later history, they would look like calls whose spans are missing.
  const keep = (record: SpanRecord): void => {
    const less = ([tool, count]: [string, number]): [string, number] => [tool, count - (refused.get(tool) ?? 0)];
    const { earlierCalls } = record;
    kept.push(earlierCalls && refused.size > 0 ? { ...record, earlierCalls: earlierCalls.map(less) } : record);
  };
  const withdraw = (matches: (request: Action) => boolean): void => {
    const index = kept.findLastIndex(({ kind, actions }) => kind === 'model' && actions.some(matches));
    const model = kept[index];
    if (!model) return;
    const place = model.actions.findIndex(matches);
    const { tool } = model.actions[place]!;
    refused.set(tool, (refused.get(tool) ?? 0) + 1);
    kept[index] = { ...model, actions: model.actions.toSpliced(place, 1) };
  };
  for (const record of records.filter(makesSteps).sort((a, b) => a.start - b.start)) {
    const { result, results, actions } = record;
    if (isRefusal(result)) {
      const { tool, callId, content } = actions[0]!;
      withdraw(
        (each) => each.tool === tool && (agree(each.callId, callId) || agree(each.content?.hash, content?.hash)),
      );
    } else if (results?.some(isRefusal)) {
      // Where a refused call has no span, only the next model call shows it.
      for (const { callId } of results.filter(isRefusal)) withdraw((each) => agree(each.callId, callId));
      keep({ ...record, results: results.filter((each) => !isRefusal(each)) });
    } else keep(record);
  }
  return kept;
}

function replay(records: readonly SpanRecord[], models: Models | undefined, config: Config): Run {
  const run = new Run(runKey(records.at(-1)!, undefined), models, config);
  for (const record of records) run.restore({ record, annotations: {} });
  return run;
}

/** Judges the calls of a conversation's last model call that have no result yet. */
export function check(records: readonly SpanRecord[], models: Models | undefined, config: Config): Decision {
  const kept = withoutRefused(records);
  const last = kept.findLast(({ kind }) => kind === 'model');
  if (!last) return { allow: true, findings: [] };
  const run = replay(kept, models, config);
  const cursor = run.cursorOf(last);
  const open = ({ source, action, result, executed, passive }: Step): boolean =>
    source === last && action.kind !== 'reply' && !result && !executed && !passive;
  return judge(run, cursor, cursor.seekEnd().filter(open));
}

/**
 * Judges the one call that `proposed` stands for: the record of a tool span that starts after all the others. `running`
 * has the calls that were allowed and whose spans have not ended.
 */
export function checkCall(
  records: readonly SpanRecord[],
  models: Models | undefined,
  config: Config,
  proposed: SpanRecord,
  running: readonly Action[],
): Decision {
  const kept = withoutRefused(records);
  const stepIn = (run: Run): Step => {
    const cursor = run.cursorOf(proposed);
    const step = cursor.stepOf(proposed)!;
    // Where every message is a step, the span has that of its result.
    return step.passive ? cursor.steps.findLast(({ executed, result }) => executed && !result)! : step;
  };
  let run = replay([...kept, proposed], models, config);
  let step = stepIn(run);
  if (step.source === proposed) {
    // The model call that asked for it has not ended. Without one, this call would pass for part of the previous batch.
    const actions = [...running, ...proposed.actions];
    const request: SpanRecord = { ...proposed, kind: 'model', span: 'request', actions };
    run = replay([...kept, request, proposed], models, config);
    step = stepIn(run);
  }
  return judge(run, run.cursorOf(proposed), [step]);
}

function judge(run: Run, cursor: Cursor<AgentModel>, steps: readonly Step[]): Decision {
  if (steps.length === 0) return { allow: true, findings: [] };
  const findings = steps.flatMap((step) => findingsAt(cursor, step));
  const breaches = judgeRules([...run.cursors.values()], 'proposal', steps[0]!)
    .breaches.filter(({ step }) => steps.includes(step))
    .map((breach) => ({ ...breach, name: 'rule', reason: `it would break ${breach.reason}` }));
  const objections: Objection[] = [...breaches, ...findings];
  const names = [...new Set(objections.map(({ name }) => name))].sort();
  const refusal = objections.find(({ alarms }) => alarms);
  if (!refusal) return { allow: true, findings: names };
  const { tool, symbol } = refusal.step.action;
  // src/steps/outcome.ts knows a refusal by these words, when it comes back as the call's result.
  const reason = `Error: ${tool ?? spoken(symbol)} was not run, because ${refusal.reason}.`;
  return { allow: false, reason, ...(refusal.rule && { rule: refusal.rule }), findings: names };
}
