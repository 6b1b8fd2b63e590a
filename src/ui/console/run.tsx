import type { VNode } from 'preact';
import type { RunView } from '../../insights/runs/views.js';
import { RunMarks, RunPanel, stepIn } from '../components/run.js';
import { Term } from '../components/text.js';
import { amend } from '../components/use-address.js';
import { durationText, visible, whole } from '../format.js';
import { Action } from './action.js';
import { addressOf } from './address.js';
import { remove, store, useAnswer, useDrawing } from './api.js';
import { ConversationOf } from './conversation.js';
import { placeOf, UNDONE } from './runs.js';
import { Loading, type ViewProps } from './view.js';

function Feedback({ run: { service, id, environment = '', feedback } }: { run: RunView }): VNode {
  const button = (said: string): VNode => (
    <Action
      pressed={feedback === said}
      act={() => store('feedback', { body: { service, id, environment, feedback: feedback === said ? null : said } })}
    >
      The alarm was {said}
    </Action>
  );
  return (
    <div class="actions">
      {['right', 'wrong'].map(button)}
      <small>This is counted with its problem. It is no label, so the model does not learn from it.</small>
    </div>
  );
}

export const removeLabel = ({ id }: RunView): Promise<unknown> => remove(`labels/${encodeURIComponent(id)}`);

async function erase({ id, service, environment = '' }: RunView): Promise<void> {
  if (!confirm(`Delete the run ${visible(id)}? ${UNDONE}`)) return;
  if (await remove(`runs/${encodeURIComponent(id)}?${new URLSearchParams({ service, environment })}`))
    location.replace(addressOf('runs'));
}

export function Run({ view, params, known }: ViewProps): VNode {
  const id = encodeURIComponent(params.id ?? '-');
  const query = { service: params.service, environment: params.environment };
  const loaded = useAnswer<RunView>(`steps/${id}`, query);
  const drawing = useDrawing(`machine/${id}`, query, new Set(loaded.data?.path.map(({ symbol }) => symbol)).size);
  const onStep = (step: number): void => amend(view, { ...params, step: String(step) });
  const writes = known.access.role === 'write';
  return (
    <Loading of={loaded}>
      {(run) => {
        const broken = run.findings.find(({ rule }) => rule !== undefined && rule === params.rule);
        const step = stepIn(run, params.step ?? broken?.step);
        return (
          <>
            <p>
              <b class="id">{visible(run.id)}</b> <RunMarks run={run} />
            </p>
            <p class="note">
              {placeOf(run)}
              {run.tokens !== undefined && ` · ${whole(run.tokens)} tokens`}
              {run.cost !== undefined && ` · $${run.cost.toFixed(4)}`}
              {run.secondsLost !== undefined && (
                <>
                  {' '}
                  · {durationText(run.secondsLost)} <Term name="time lost">lost</Term>
                </>
              )}
              {run.agentAtFault && ` · agent at fault: ${visible(run.agentAtFault)}`}
              {!known.traceUrl && ' · Set alarm.trace_url to link to your tracing UI.'}
            </p>
            <ConversationOf available={known.conversations} run={run} step={step} onStep={onStep} />
            {run.alarm && writes && <Feedback run={run} />}
            <RunPanel run={run} drawing={drawing.data} traceUrl={known.traceUrl} step={step} onStep={onStep} />
            {drawing.error && <p class="note">The machine cannot be drawn: {visible(drawing.error)}.</p>}
            {writes && (
              <div class="actions">
                {run.outcome && (
                  <Action key="label" act={() => removeLabel(run)}>
                    Remove its label
                  </Action>
                )}
                <Action key="run" act={() => erase(run)}>
                  Delete this run
                </Action>
              </div>
            )}
          </>
        );
      }}
    </Loading>
  );
}
