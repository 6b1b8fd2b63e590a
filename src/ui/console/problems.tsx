import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { Problem, ProblemDays, ProblemList } from '../../insights/problems/schema.js';
import { Line } from '../components/line.js';
import { Absent, Badge, Paragraph, Term, type TermName } from '../components/text.js';
import { durationText, errorText, percent, problemName, runsOf, timeOf, visible, whole } from '../format.js';
import { Action } from './action.js';
import { fingerprintParams, problemAddress, runAddress } from './address.js';
import { store, useAnswer } from './api.js';
import { NotJudged } from './unjudged.js';
import { Filters, Loading, nameOf, ShowMore, type ViewProps } from './view.js';

const PAGE = 50;
const EXAMPLES = 3;
const DAY_MS = 86_400_000;

/** This long from now, as a field for a local time takes it. */
const localTime = (ms: number): string =>
  new Date(Date.now() + ms - 60_000 * new Date().getTimezoneOffset()).toJSON().slice(0, 16);

const isQuiet = ({ status }: Problem): boolean => status === 'muted' || status === 'resolved';

function Actions({ problem }: { problem: Problem }): VNode {
  const [muting, setMuting] = useState(false);
  const set = (status: string, until?: string): Promise<unknown> =>
    store('problems/status', { body: { ...fingerprintParams(problem), status, until } });
  const mute = async (event: SubmitEvent): Promise<void> => {
    event.preventDefault();
    const until = new FormData(event.currentTarget as HTMLFormElement).get('until');
    if (await set('muted', new Date(String(until)).toJSON())) setMuting(false);
  };
  const quiet = isQuiet(problem);
  return (
    <div class="actions">
      <Action act={() => set(quiet ? 'open' : 'resolved')}>
        {problem.status === 'muted' ? 'Unmute' : quiet ? 'Reopen' : 'Resolve'}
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

const daysText = ({ days }: ProblemDays): string =>
  days
    .map(({ day, runs }) => `${day}: ${whole(runs)}`)
    .reverse()
    .join(' · ');

const Days = ({ problem }: { problem: Problem }): VNode => (
  <Loading of={useAnswer<ProblemDays>('problems/days', fingerprintParams(problem))}>{daysText}</Loading>
);

function RunsByDay({ problem }: { problem: Problem }): VNode {
  const [open, setOpen] = useState(false);
  return (
    <details class="note" onToggle={({ currentTarget }) => setOpen(currentTarget.open)}>
      <summary>Runs by day, with those that have expired</summary>
      {open && <Days problem={problem} />}
    </details>
  );
}

const Figure = ({ term, label, text }: { term: TermName; label: string; text: string }): VNode => (
  <div>
    <dt>
      <Term name={term}>{label}</Term>
    </dt>
    <dd>{text}</dd>
  </div>
);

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
          <small>in {nameOf(fingerprintParams(problem))}</small> <Status problem={problem} />
        </h3>
        {error && (
          <p>
            <b>{visible(error)}</b>
          </p>
        )}
        <Paragraph text={problem.reason} />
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
        <Figure
          term="wasted tokens"
          label="Wasted tokens"
          text={tokensAfter === undefined ? '–' : whole(tokensAfter)}
        />
        <Figure term="time lost" label="Time lost" text={secondsLost === undefined ? '–' : durationText(secondsLost)} />
        <Figure term="first release" label="First release" text={visible(firstRelease ?? '–')} />
      </dl>
      {known.access.role === 'write' && <Actions problem={problem} />}
    </li>
  );
}

export function Problems(props: ViewProps): VNode {
  const { shown: given, ...params } = props.params;
  const shown = Number(given) || PAGE;
  return (
    <>
      <Filters {...props} />
      <Loading of={useAnswer<ProblemList>('problems', params)}>
        {({ problems, checks, omitted = 0, runs, runsWithProblems }) => {
          const sorted = problems.toSorted((a, b) => Number(isQuiet(a)) - Number(isQuiet(b)));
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
                  <ProblemItem key={problemAddress(problem)} {...props} problem={problem} params={params} />
                ))}
              </ul>
              {sorted.length > shown && <ShowMore {...props} name="shown" count={shown + PAGE} />}
              <NotJudged checks={checks} />
            </>
          );
        }}
      </Loading>
    </>
  );
}
