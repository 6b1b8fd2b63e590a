import type { ComponentChildren, VNode } from 'preact';
import { useEffect, useRef } from 'preact/hooks';
import type { RunRow, RunView } from '../../insights/run-views.js';
import { percent, visible, whole } from '../format.js';
import type { Drawing } from '../picture/lines.js';
import { Machine } from './machine.js';
import { Absent, Badge, TraceLink } from './text.js';

type Marked = Pick<RunRow, 'steps' | 'outcome' | 'risk' | 'alarm' | 'feedback' | 'findings'>;
export type SteppedRun = Marked & Pick<RunView, 'path' | 'alarmStep'>;

/** What is known of a run, at a glance. */
export function RunMarks({ run }: { run: Marked }): VNode {
  const { steps, outcome, risk, alarm, feedback, findings } = run;
  return (
    <span class="marks">
      {alarm && <Badge tone="worse">alarm{feedback && `, marked ${feedback}`}</Badge>}{' '}
      {[...new Set(findings.map(({ name }) => name))].map((name) => (
        <Badge tone="bad">{name}</Badge>
      ))}{' '}
      {outcome && (
        <Badge tone={outcome === 'failure' ? 'worse' : 'good'}>{outcome === 'failure' ? 'failed' : 'good'}</Badge>
      )}{' '}
      <small>
        {[risk !== undefined && `risk ${percent(risk)}`, steps && `${whole(steps)} steps`].filter(Boolean).join(' · ')}
      </small>
    </span>
  );
}

interface Stepping {
  run: SteppedRun;
  /** From 1. */
  step: number;
  onStep(step: number): void;
}

/** The step that the address names, or else the first that went wrong. */
export const stepIn = (run: SteppedRun, given: string | undefined): number =>
  Math.max(1, Math.min(run.path.length, Math.round(Number(given)) || (run.alarmStep ?? run.findings[0]?.step ?? 1)));

/** Every step, with each finding at its own. One beyond the steps that were kept stands at the last. */
export function Steps({ run: { path, findings, alarm, alarmStep, steps = 0 }, step, onStep }: Stepping): VNode {
  const list = useRef<HTMLOListElement>(null);
  useEffect(() => {
    const item = list.current?.querySelector<HTMLElement>('[aria-current]');
    if (item) list.current!.scrollTop = item.offsetTop - list.current!.clientHeight / 2;
  }, [step]);
  if (path.length === 0) return <Absent>The steps of this run were not kept.</Absent>;
  const isAt = (given: number | undefined, i: number): boolean => Math.min(given ?? Infinity, path.length) === i + 1;
  return (
    <ol class="steps" ref={list}>
      {path.map(({ symbol, failed }, i) => (
        <li aria-current={i + 1 === step ? 'step' : undefined}>
          <button type="button" tabIndex={-1} onClick={() => onStep(i + 1)}>
            {visible(symbol)}
          </button>
          {failed && <Badge tone="worse">failed</Badge>}
          {alarm && isAt(alarmStep, i) && <Badge tone="worse">alarm</Badge>}
          {findings
            .filter((found) => isAt(found.step, i))
            .map(({ name, reason, agentAtFault }) => (
              <p class="found">
                <Badge tone="bad">{name}</Badge> {visible(reason)}
                {agentAtFault && <small> (agent: {visible(agentAtFault)})</small>}
              </p>
            ))}
        </li>
      ))}
      {steps > path.length && <Absent>Only its first {path.length} steps were kept.</Absent>}
    </ol>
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
  const now = path[step - 1];
  const move = (to: number): void => {
    onStep(Math.max(1, Math.min(path.length, to)));
    panel.current!.querySelector('.stage')?.scrollIntoView({ block: 'nearest' });
  };
  const stepper = now && (
    <>
      <div class="stepper">
        <button type="button" aria-label="Previous step" onClick={() => move(step - 1)}>
          ◀
        </button>
        <input
          type="range"
          min={1}
          max={path.length}
          value={step}
          aria-label="Step"
          onInput={({ currentTarget }) => move(Number(currentTarget.value))}
        />
        <button type="button" aria-label="Next step" onClick={() => move(step + 1)}>
          ▶
        </button>
      </div>
      <p class="step">
        <span aria-live="polite">
          Step {step} of {run.steps}: {visible(now.symbol)}
          {now.failed && ' (failed)'}
        </span>{' '}
        <TraceLink trace={now.trace} template={traceUrl} />
      </p>
    </>
  );
  return (
    <div class="explore" ref={panel}>
      <div class="runs">
        {before}
        <p class="about">
          {alarm ? `Alarm${alarmStep ? ` at step ${alarmStep}` : ''}: ${visible(alarm)}.` : 'It raised no alarm.'}
        </p>
        <Steps run={run} step={step} onStep={move} />
        {children}
      </div>
      {drawing ? (
        <Machine drawing={drawing} symbols={path.slice(0, step).map(({ symbol }) => symbol)}>
          {stepper}
        </Machine>
      ) : (
        <div>{stepper}</div>
      )}
    </div>
  );
}
