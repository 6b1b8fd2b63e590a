import type { VNode } from 'preact';
import type { RunRow, RunSearch } from '../../insights/runs/views.js';
import { ERROR_CLASSES } from '../../steps/failures/error-class.js';
import { RunMarks } from '../components/run.js';
import { Absent, Paragraph } from '../components/text.js';
import { amend } from '../components/use-address.js';
import { problemName, runsOf, timeOf, visible, whole } from '../format.js';
import { Action } from './action.js';
import { addressOf, type Params, queryOf, runAddress } from './address.js';
import { remove, useAnswer } from './api.js';
import { anyOf, Choice, Filters, Loading, nameOf, ShowMore, type ViewProps } from './view.js';

const [PAGE, MOST] = [50, 1000];

export const placeOf = ({ service, environment, release, start }: RunRow): string =>
  [nameOf({ service, environment }), release && `release ${visible(release)}`, timeOf(start)]
    .filter(Boolean)
    .join(' · ');

/** In the list of a problem's runs, each opens at that problem's step. */
function RunItem({ run, params }: { run: RunRow; params: Params }): VNode {
  const fits = (found: RunRow['findings'][number]): boolean =>
    found.name === params.finding &&
    (['agent', 'rule', 'tool'] as const).every(
      (key) => found[key] === (params[key] ?? (params.match ? undefined : found[key])),
    );
  const own = run.findings.find(fits);
  const reason = own?.reason ?? run.alarm ?? run.findings[0]?.reason;
  return (
    <li>
      <a class="id" href={runAddress(run, { step: own?.step })}>
        {visible(run.id)}
      </a>{' '}
      <RunMarks run={run} />
      {reason && <Paragraph text={reason} />}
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

const OF_PROBLEM = { agent: 'Agent', rule: 'Rule', tool: 'Tool', match: 'Only this problem' };

export const UNDONE = 'This cannot be undone. Your tracing backend keeps its own copy.';

/** It takes all of the user's runs, so it is offered whatever else the list is filtered by. */
function DeleteUser({ user }: { user: string }): VNode {
  const question = `Delete every run of the user ${visible(user)}, in all services that you can see and whatever the filters? ${UNDONE}`;
  return (
    <div class="actions">
      <Action act={() => confirm(question) && remove(`runs?${queryOf({ user })}`)}>Delete all runs of this user</Action>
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
  const { view, params, known } = props;
  const { finding, rule, tool, user, cursor } = params;
  return (
    <>
      <Filters
        {...props}
        own={['q', 'user', ...CHOICES.map(({ name }) => name)]}
        more={{ ...(finding && OF_PROBLEM), cursor: 'Older runs' }}
      >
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
            {user && total > 0 && known.access.role === 'write' && <DeleteUser user={user} />}
            <ul class="list">
              {runs.map((run) => (
                <RunItem key={`${run.service} ${run.environment} ${run.id}`} run={run} params={params} />
              ))}
            </ul>
            {next && runs.length >= MOST && (
              <a href={addressOf(view, { ...params, limit: '', cursor: next })}>Older runs</a>
            )}
            {next && runs.length < MOST && (
              <ShowMore {...props} name="limit" count={Math.min(MOST, runs.length + PAGE)} />
            )}
          </>
        )}
      </Loading>
    </>
  );
}
