import type { VNode } from 'preact';
import type { RunRow, RunSearch, RunView } from '../../insights/run-views.js';
import { ERROR_CLASSES } from '../../steps/error-class.js';
import { RunMarks, RunPanel, stepIn } from '../components/run.js';
import { Absent } from '../components/text.js';
import { amend } from '../components/use-address.js';
import { problemName, runsOf, timeOf, visible, whole } from '../format.js';
import { durationText } from '../problem-text.js';
import { addressOf, queryOf } from './address.js';
import { store, useAnswer, useDrawing } from './api.js';
import { anyOf, Choice, Filters, Loading, nameOf, type ViewProps } from './view.js';

const [PAGE, MOST] = [50, 1000];

export const placeOf = ({ service, environment, release, start }: RunRow): string =>
  [nameOf({ service, environment }), release && `release ${visible(release)}`, timeOf(start)]
    .filter(Boolean)
    .join(' · ');

function RunItem({ run }: { run: RunRow }): VNode {
  const reason = run.alarm ?? run.findings[0]?.reason;
  return (
    <li>
      <a class="id" href={addressOf('run', { id: run.id, service: run.service })}>
        {visible(run.id)}
      </a>{' '}
      <RunMarks run={run} />
      {reason && <p>{visible(reason)}</p>}
      <p class="note">{placeOf(run)}</p>
    </li>
  );
}

// biome-ignore format: a table
const CHOICES: { name: string; label: string; options: [string, string][] }[] = [
  { name: 'errorClass', label: 'Error', options: anyOf(ERROR_CLASSES) },
  { name: 'label', label: 'Label', options: [['', 'All'], ['success', 'Good'], ['failure', 'Failed'], ['none', 'None']] },
  { name: 'feedback', label: 'Feedback', options: [['', 'All'], ['right', 'Right'], ['wrong', 'Wrong'], ['none', 'None']] },
];

const UNDONE = 'This cannot be undone. Your tracing backend keeps its own copy.';

/** It takes all of the user's runs, so it is offered whatever else the list is filtered by. */
function DeleteUser({ user }: { user: string }): VNode {
  const question = `Delete every run of the user ${visible(user)}, in all services and whatever the filters? ${UNDONE}`;
  return (
    <div class="actions">
      <button
        type="button"
        onClick={() => confirm(question) && store(`runs?${queryOf({ user })}`, undefined, 'DELETE')}
      >
        Delete all runs of this user
      </button>
    </div>
  );
}

function DeleteRun({ run: { id, service } }: { run: RunView }): VNode {
  const erase = async (): Promise<void> => {
    if (!confirm(`Delete the run ${visible(id)}? ${UNDONE}`)) return;
    if (await store(`runs/${encodeURIComponent(id)}?${queryOf({ service })}`, undefined, 'DELETE'))
      location.replace(addressOf('runs'));
  };
  return (
    <div class="actions">
      <button type="button" onClick={erase}>
        Delete this run
      </button>
    </div>
  );
}

function Field({ view, params, name, label, hint }: ViewProps & Record<'name' | 'label' | 'hint', string>): VNode {
  return (
    <label class={name === 'q' ? 'wide' : undefined}>
      {label}
      <input
        type="search"
        name={name}
        placeholder={hint}
        value={params[name] ?? ''}
        onInput={({ currentTarget }) => amend(view, { ...params, cursor: '', [name]: currentTarget.value })}
      />
    </label>
  );
}

export function Runs(props: ViewProps): VNode {
  const { view, params } = props;
  const { finding, rule, tool, user, cursor } = params;
  return (
    <>
      <Filters {...props}>
        <Field
          {...props}
          name="q"
          label="Search"
          hint="An id, a tool, a finding, or: alarm, failed, good, unlabelled"
        />
        <Field {...props} name="user" label="User" hint="The whole user.id" />
        {CHOICES.map((choice) => (
          <Choice view={view} params={params} {...choice} />
        ))}
      </Filters>
      <Loading of={useAnswer<RunSearch>('runs', params)}>
        {({ runs, total, next }) => (
          <>
            {total === 0 ? (
              <Absent>No run matches.</Absent>
            ) : (
              <p class="note" aria-live="polite">
                {runs.length < total && `${cursor ? '' : 'The newest '}${whole(runs.length)} of `}
                {runsOf(total)}
                {finding && ` with ${visible(problemName({ finding, rule, tool }))}`}.
              </p>
            )}
            {user && total > 0 && <DeleteUser user={user} />}
            <ul class="list">
              {runs.map((run) => (
                <RunItem key={`${run.service} ${run.environment} ${run.id}`} run={run} />
              ))}
            </ul>
            {next && runs.length >= MOST && (
              <a href={addressOf(view, { ...params, limit: '', cursor: next })}>Older runs</a>
            )}
            {next && runs.length < MOST && (
              <button
                type="button"
                onClick={() => amend(view, { ...params, limit: String(Math.min(MOST, runs.length + PAGE)) })}
              >
                Show more
              </button>
            )}
          </>
        )}
      </Loading>
    </>
  );
}

function Feedback({ run: { service, id, feedback } }: { run: RunView }): VNode {
  const button = (said: string): VNode => (
    <button
      type="button"
      aria-pressed={feedback === said}
      onClick={() => store('feedback', { service, id, feedback: feedback === said ? null : said })}
    >
      The alarm was {said}
    </button>
  );
  return (
    <div class="actions">
      {['right', 'wrong'].map(button)}
      <small>This is counted with its problem. It is no label, so the model does not learn from it.</small>
    </div>
  );
}

export function Run({ view, params, known }: ViewProps): VNode {
  const [id, query] = [encodeURIComponent(params.id ?? '-'), { service: params.service }];
  const loaded = useAnswer<RunView>(`steps/${id}`, query);
  const drawing = useDrawing(`machine/${id}`, query, new Set(loaded.data?.path.map(({ symbol }) => symbol)).size);
  return (
    <Loading of={loaded}>
      {(run) => (
        <>
          <p>
            <b class="id">{visible(run.id)}</b> <RunMarks run={run} />
          </p>
          <p class="note">
            {placeOf(run)}
            {run.tokens !== undefined && ` · ${whole(run.tokens)} tokens`}
            {run.cost !== undefined && ` · $${run.cost.toFixed(4)}`}
            {run.secondsLost !== undefined && ` · ${durationText(run.secondsLost)} lost`}
            {run.agentAtFault && ` · agent at fault: ${visible(run.agentAtFault)}`}
            {!known.traceUrl && ' · Set alarm.trace_url to link to your tracing UI.'}
          </p>
          {run.alarm && <Feedback run={run} />}
          <RunPanel
            run={run}
            drawing={drawing.data}
            traceUrl={known.traceUrl}
            step={stepIn(run, params.step)}
            onStep={(step) => amend(view, { ...params, step: String(step) })}
          />
          <DeleteRun run={run} />
        </>
      )}
    </Loading>
  );
}
