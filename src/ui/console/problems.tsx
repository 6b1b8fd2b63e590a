import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { Problem, ProblemDays, ProblemList } from '../../insights/problems/schema.js';
import { Line } from '../components/line.js';
import { Absent, Badge, Explained, Term } from '../components/text.js';
import { amend } from '../components/use-address.js';
import { percent, problemName, runsOf, timeOf, visible, whole } from '../format.js';
import { durationText, errorText } from '../problem-text.js';
import { Action } from './action.js';
import { problemAddress, runAddress } from './address.js';
import { store, useAnswer } from './api.js';
import { NotJudged } from './unjudged.js';
import { Filters, Loading, nameOf, type ViewProps } from './view.js';

const PAGE = 50;
const EXAMPLES = 3;
const DAY_MS = 86_400_000;

/** This long from now, as a field for a local time takes it. */
const localTime = (ms: number): string =>
  new Date(Date.now() + ms - 60_000 * new Date().getTimezoneOffset()).toJSON().slice(0, 16);

function Actions({ problem }: { problem: Problem }): VNode {
  const { service, environment, agent, finding, rule, tool, status } = problem;
  const [muting, setMuting] = useState(false);
  const set = (to: string, until?: string): Promise<unknown> =>
    store('problems/status', { body: { service, environment, agent, finding, rule, tool, status: to, until } });
  const mute = async (event: SubmitEvent): Promise<void> => {
    event.preventDefault();
    const until = new FormData(event.currentTarget as HTMLFormElement).get('until');
    if (await set('muted', new Date(String(until)).toJSON())) setMuting(false);
  };
  const quiet = status === 'muted' || status === 'resolved';
  return (
    <div class="actions">
      <Action act={() => set(quiet ? 'open' : 'resolved')}>
        {status === 'muted' ? 'Unmute' : quiet ? 'Reopen' : 'Resolve'}
      </Action>
      {!quiet && (
        <Action expanded={muting} act={() => setMuting(!muting)}>
          Mute…
        </Action>
      )}
      {muting && (
        <form onSubmit={mute}>
          <label>
            Until{' '}
            <input
              type="datetime-local"
              name="until"
              required
              min={localTime(60_000)}
              defaultValue={localTime(DAY_MS)}
            />
          </label>
          <button type="submit">Mute</button>
        </form>
      )}
    </div>
  );
}

function Status({ problem: { status, mutedUntil } }: { problem: Problem }): VNode | null {
  if (status === 'open') return null;
  return (
    <Badge tone={status === 'returned' ? 'worse' : 'plain'}>
      {status === 'muted' ? `muted until ${timeOf(mutedUntil)}` : status === 'returned' ? 'came back' : status}
    </Badge>
  );
}

function Days({ problem: { service, environment, agent, finding, rule, tool } }: { problem: Problem }): VNode {
  return (
    <Loading of={useAnswer<ProblemDays>('problems/days', { service, environment, agent, finding, rule, tool })}>
      {({ days }) =>
        days
          .map(({ day, runs }) => `${day}: ${whole(runs)}`)
          .reverse()
          .join(' · ')
      }
    </Loading>
  );
}

function RunsByDay({ problem }: { problem: Problem }): VNode {
  const [open, setOpen] = useState(false);
  return (
    <details class="note" onToggle={({ currentTarget }) => setOpen(currentTarget.open)}>
      <summary>Runs by day, with those that have expired</summary>
      {open && <Days problem={problem} />}
    </details>
  );
}

function ProblemItem({ problem, params, known }: ViewProps & { problem: Problem }): VNode {
  const { finding } = params;
  const { runs, share, trend, history, tokensAfter, firstRelease, alarmed, right, wrong, labelled, failed } = problem;
  const { secondsLost, agentAtFault, related, folded } = problem;
  const error = errorText(problem, timeOf);
  const facts = [
    agentAtFault && `Agent at fault: ${visible(agentAtFault)}`,
    `Last seen ${timeOf(problem.lastSeen)}`,
    alarmed > 0 ? `${runsOf(alarmed)} alarmed` : 'no run alarmed',
    right + wrong > 0 && `${right} marked right and ${wrong} wrong`,
    labelled > 0 && `${failed} of ${runsOf(labelled, 'labelled')} failed`,
    folded && `in ${runsOf(folded, finding ? '' : 'more')} it followed from another problem`,
  ];
  return (
    <li class={`problem ${problem.status}`}>
      <div>
        <h3>
          <a href={problemAddress(problem, { ...params, match: finding ? 'fingerprint' : 'problem' })}>
            {visible(problemName(problem))}
          </a>{' '}
          <small>
            in {nameOf({ service: problem.service, agent: problem.agent, environment: problem.environment })}
          </small>{' '}
          <Status problem={problem} />
        </h3>
        {error && (
          <p>
            <b>{visible(error)}</b>
          </p>
        )}
        <p>
          <Explained text={problem.reason} />
        </p>
        {problem.examples.length > 0 && (
          <p class="note examples">
            Examples:{' '}
            {problem.examples.slice(0, EXAMPLES).map((id, i) => (
              <>
                <a href={runAddress({ ...problem, id }, { step: problem.exampleSteps[i] })}>
                  {visible(id.length > 24 ? `${id.slice(0, 12)}…` : id)}
                </a>{' '}
              </>
            ))}
          </p>
        )}
        {related && (
          <ul class="related">
            {related.map((each) => (
              <li>
                It led to {visible(problemName(each))} in {runsOf(each.runs)}.
              </li>
            ))}
          </ul>
        )}
        {problem.title && (
          <details class="note">
            <summary>{problem.title}: what to do</summary>
            {problem.advice}
          </details>
        )}
        <RunsByDay problem={problem} />
        <p class="note">{facts.filter(Boolean).join(' · ')}</p>
      </div>
      <dl>
        <div>
          <dt>Runs</dt>
          <dd>
            {whole(runs)}{' '}
            <small>
              <Term name="share">{percent(share)}</Term>
            </small>
          </dd>
        </div>
        <div>
          <dt>
            <Term name="trend">Trend</Term>
          </dt>
          <dd class={trend === 'rising' ? 'rising' : undefined}>
            {trend ?? '–'}
            {history && <Line values={history} top={0.01} />}
          </dd>
        </div>
        <div>
          <dt>
            <Term name="wasted tokens">Wasted tokens</Term>
          </dt>
          <dd>{tokensAfter === undefined ? '–' : whole(tokensAfter)}</dd>
        </div>
        <div>
          <dt>
            <Term name="time lost">Time lost</Term>
          </dt>
          <dd>{secondsLost === undefined ? '–' : durationText(secondsLost)}</dd>
        </div>
        <div>
          <dt>
            <Term name="first release">First release</Term>
          </dt>
          <dd>{visible(firstRelease ?? '–')}</dd>
        </div>
      </dl>
      {known.access.role === 'write' && <Actions problem={problem} />}
    </li>
  );
}

const keyOf = (problem: Problem): string => problemAddress(problem);

export function Problems(props: ViewProps): VNode {
  const { shown: given, ...params } = props.params;
  const shown = Number(given) || PAGE;
  return (
    <>
      <Filters {...props} />
      <Loading of={useAnswer<ProblemList>('problems', params)}>
        {({ problems, checks, omitted = 0, runs, runsWithProblems }) => {
          const isQuiet = ({ status }: Problem): number => Number(status === 'muted' || status === 'resolved');
          const sorted = problems.toSorted((a, b) => isQuiet(a) - isQuiet(b));
          const partial = checks.some(({ unjudged }) => Object.keys(unjudged).length > 0);
          if (sorted.length === 0)
            return (
              <>
                <Absent>
                  No problems were found in {runsOf(runs)}.{partial && ' Not everything could be judged.'}
                </Absent>
                <NotJudged checks={checks} />
              </>
            );
          return (
            <>
              <p class="note">
                {whole(runsWithProblems)} of {runsOf(runs)} show a problem. Wasted tokens and time lost are what the
                agent spent after it began. The worst come first, and those that are muted or resolved last.
                {omitted > 0 && ` ${whole(omitted)} rarer ones are not listed.`}
                {partial && ' Not everything could be judged, as the end of this page says.'}
              </p>
              <ul class="list">
                {sorted.slice(0, shown).map((problem) => (
                  <ProblemItem key={keyOf(problem)} {...props} problem={problem} params={params} />
                ))}
              </ul>
              {sorted.length > shown && (
                <button type="button" onClick={() => amend(props.view, { ...params, shown: String(shown + PAGE) })}>
                  Show more
                </button>
              )}
              <NotJudged checks={checks} />
            </>
          );
        }}
      </Loading>
    </>
  );
}
