import type { ComponentChildren, VNode } from 'preact';
import { useEffect, useRef } from 'preact/hooks';
import type { RunRow, RunView } from '../../insights/runs/views.js';
import { percent, visible, whole } from '../format.js';
import type { Drawing } from '../picture/lines.js';
import { Machine } from './machine.js';
import { Absent, Badge, Explained, Paragraph, TraceLink } from './text.js';

type Marked = Pick<RunRow, 'steps' | 'outcome' | 'risk' | 'alarm' | 'feedback' | 'findings'>;
export type SteppedRun = Marked & Pick<RunView, 'path' | 'alarmStep'>;

/** What is known of a run, at a glance. An explanation is a stop for the Tab key, which a list that has only one must do without. */
export function RunMarks({ run, explained = true }: { run: Marked; explained?: boolean }): VNode {
  const { steps, outcome, risk, alarm, feedback, findings } = run;
  const figures = [risk !== undefined && `risk ${percent(risk)}`, steps && `${whole(steps)} steps`]
    .filter(Boolean)
    .join(' · ');
  return (
    <span class="marks">
      {alarm && <Badge tone="worse">alarm{feedback && `, marked ${feedback}`}</Badge>}{' '}
      {[...new Set(findings.map(({ name }) => name))].map((name) => (
        <Badge tone="bad">{name}</Badge>
      ))}{' '}
      {outcome && (
        <Badge tone={outcome === 'failure' ? 'worse' : 'good'}>{outcome === 'failure' ? 'failed' : 'good'}</Badge>
      )}{' '}
      <small>{explained ? <Explained text={figures} /> : figures}</small>
    </span>
  );
}

interface Stepping {
  run: SteppedRun;
  /** From 1. */
  step: number;
  onStep(step: number): void;
}

/** The steps that can be shown, from 1: those that were kept, and any later ones that have a finding or the alarm. */
function knownSteps({ path, findings, alarmStep }: SteppedRun): number[] {
  const later = [alarmStep, ...findings.map(({ step }) => step)].flatMap((step = 0) =>
    step > path.length ? step : [],
  );
  return [...path.map((_, i) => i + 1), ...new Set(later.sort((a, b) => a - b))];
}

/** The step that the address names, or else the first that went wrong. */
export function stepIn(run: SteppedRun, given: string | number | undefined): number {
  const wanted = Math.round(Number(given)) || (run.alarmStep ?? run.findings[0]?.step ?? 1);
  return knownSteps(run).findLast((step) => step <= wanted) ?? 1;
}

const NOT_KEPT = 'a step whose name was not kept';

/** Every step, with each finding at its own. What is about the whole run stands at its last. */
export function Steps({ run, step, onStep }: Stepping): VNode {
  const { path, findings, alarm, alarmStep, steps = 0 } = run;
  const list = useRef<HTMLOListElement>(null);
  useEffect(() => {
    const item = list.current?.querySelector<HTMLElement>('[aria-current]');
    if (item) list.current!.scrollTop = item.offsetTop - list.current!.clientHeight / 2;
  }, [step]);
  if (path.length === 0) return <Absent>The steps of this run were not kept.</Absent>;
  const shown = knownSteps(run);
  if (steps > shown.at(-1)! && findings.some((found) => !found.step)) shown.push(steps);
  return (
    <>
      <ol class="steps" ref={list}>
        {shown.map((number) => (
          <li value={number} aria-current={number === step ? 'step' : undefined}>
            <button type="button" tabIndex={-1} onClick={() => onStep(number)}>
              {visible(path[number - 1]?.symbol ?? NOT_KEPT)}
            </button>
            {path[number - 1]?.failed && <Badge tone="worse">failed</Badge>}
            {alarm && (alarmStep ?? steps) === number && <Badge tone="worse">alarm</Badge>}
            {findings
              .filter((found) => (found.step ?? steps) === number)
              .map(({ name, reason, agentAtFault }) => (
                <p class="found">
                  <Badge tone="bad">{name}</Badge> {visible(reason)}
                  {agentAtFault && <small> (agent: {visible(agentAtFault)})</small>}
                </p>
              ))}
          </li>
        ))}
      </ol>
      {steps > path.length && (
        <Absent>Beyond the first {path.length} steps, only those with a finding are listed.</Absent>
      )}
    </>
  );
}

interface Props extends Stepping {
  drawing: Drawing | undefined;
  traceUrl: string | undefined;
  /** What stands above its steps, and below them. */
  before?: ComponentChildren;
  children?: ComponentChildren;
}

/** A run's steps on the machine. */
export function RunPanel({ run, drawing, traceUrl, step, onStep, before, children }: Props): VNode {
  const panel = useRef<HTMLDivElement>(null);
  const { path, alarm, alarmStep } = run;
  const [now, known] = [path[step - 1], knownSteps(run)];
  const place = known.indexOf(step);
  const trace = now?.trace ?? run.findings.find((found) => found.step === step)?.trace;
  const move = (to: number = step): void => {
    onStep(to);
    panel.current!.querySelector('.stage')?.scrollIntoView({ block: 'nearest' });
  };
  const about = alarm ? `Alarm${alarmStep ? ` at step ${alarmStep}` : ''}: ${alarm}.` : 'It raised no alarm.';
  const stepper = path.length > 0 && (
    <>
      <div class="stepper">
        <button type="button" aria-label="Previous step" onClick={() => move(known[place - 1])}>
          ◀
        </button>
        <input
          type="range"
          min={1}
          max={known.length}
          value={place + 1}
          aria-label="Step"
          onInput={({ currentTarget }) => move(known[Number(currentTarget.value) - 1])}
        />
        <button type="button" aria-label="Next step" onClick={() => move(known[place + 1])}>
          ▶
        </button>
      </div>
      <p class="step">
        <span aria-live="polite">
          Step {step} of {run.steps}: {visible(now?.symbol ?? NOT_KEPT)}
          {now?.failed && ' (failed)'}
        </span>{' '}
        {trace && <TraceLink trace={trace} template={traceUrl} />}
      </p>
    </>
  );
  return (
    <div class="explore" ref={panel}>
      <div class="runs">
        {before}
        <Paragraph kind="about" text={about} />
        <Steps run={run} step={step} onStep={move} />
        {children}
      </div>
      {drawing ? (
        <Machine drawing={drawing} symbols={now ? path.slice(0, step).map(({ symbol }) => symbol) : []}>
          {stepper}
        </Machine>
      ) : (
        <div>{stepper}</div>
      )}
    </div>
  );
}
