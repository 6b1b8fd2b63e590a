import type { VNode } from 'preact';
import { useEffect, useRef } from 'preact/hooks';
import type { ReleaseList } from '../../insights/answers.js';
import { Machine } from '../components/machine.js';
import { Absent, Badge, Changes, Term, toneOfChange } from '../components/text.js';
import { percent, runsOf, timeOf, visible, whole } from '../format.js';
import { Action } from './action.js';
import { addressOf, type Params, runAddress } from './address.js';
import { store, useAnswer, useDrawing } from './api.js';
import { Loading, nameOf, type ViewProps } from './view.js';

type Release = ReleaseList['releases'][number];

const STATUSES: Record<Release['status'], string> = {
  undecided: 'Rebuilds leave it out until there is a verdict.',
  held: 'Rebuilds leave it out, so that its faults are not learned as normal.',
  cleared: 'Rebuilds learn from it.',
  expired: 'It had too few runs for a verdict in time, so rebuilds learn from it.',
  accepted: 'It has been accepted, and rebuilds learn from it.',
};

const TONES: Partial<Record<Release['status'], string>> = { held: 'worse', accepted: 'now' };

/** To the API, an empty string says that a release has none, and a missing one that any will do. */
const keysOf = ({ service, environment = '', version, llm = '' }: Release) => ({ service, environment, version, llm });
const withLlm = (version: string, llm: string | undefined): string => visible(llm ? `${version} with ${llm}` : version);

function Details({ release }: { release: Release }): VNode {
  const { changes, detectable, needed } = release;
  const example = (id: string): VNode => (
    <>
      {' '}
      <a class="id" href={runAddress({ ...release, id })}>
        {visible(id)}
      </a>
    </>
  );
  const items = changes.map(({ what, direction, examples = [] }) => ({
    direction,
    text: what,
    details: examples.length > 0 ? [<>Examples:{examples.map(example)}</>] : [],
  }));
  const nothing = needed ? 'There are too few runs to tell what has changed.' : 'No change has been seen.';
  const drawing = useDrawing('releases/machine', keysOf(release), changes.length);
  return (
    <div class="explore">
      <div>
        {items.length > 0 ? <Changes items={items} /> : <Absent>{nothing}</Absent>}
        {detectable !== undefined && (
          <p class="note">It could have missed a new fault in under {percent(detectable)} of runs.</p>
        )}
      </div>
      <div>
        <Loading of={drawing}>{(data) => <Machine drawing={data} />}</Loading>
      </div>
    </div>
  );
}

const evidenceOf = ({ runs, needed }: Release): string =>
  needed
    ? `It has ${runsOf(runs.candidate)} against the baseline's ${whole(runs.baseline)}, and a verdict needs ${needed.candidate} against ${needed.baseline}.`
    : `The verdict compares ${runsOf(runs.candidate)} with the baseline's ${whole(runs.baseline)}.`;

function Acceptance({ release }: { release: Release }): VNode | null {
  const { status, version, llm } = release;
  if (status === 'cleared' || status === 'expired') return null;
  const name = `${nameOf(keysOf(release))} ${withLlm(version, llm)}`;
  const [route, label, question] =
    status === 'accepted'
      ? ['unaccept', 'Undo the acceptance', `Stop accepting ${name}? A model that has learned from it stays in use.`]
      : ['accept', 'Accept this release', `Accept ${name}? The model will learn its behaviour as normal.`];
  return (
    <div class="actions">
      <Action act={() => confirm(question) && store(`releases/${route}`, { body: keysOf(release) })}>{label}</Action>
    </div>
  );
}

function ReleaseItem({ release, open, writes }: { release: Release; open: boolean; writes: boolean }): VNode {
  const { service, environment, version, llm, baseline, baselineLlm, verdict, status, since, changes } = release;
  const heading = useRef<HTMLHeadingElement>(null);
  useEffect(() => {
    if (open) heading.current!.scrollIntoView({ block: 'center' });
  }, [open]);
  return (
    <li class={status}>
      <h3 ref={heading}>
        <a href={addressOf('releases', keysOf(release))} aria-current={open}>
          {nameOf({ service, environment })} {withLlm(version, llm)}
        </a>{' '}
        <small>against {withLlm(baseline, baselineLlm)}</small>{' '}
        <Badge tone={status === 'accepted' ? 'plain' : toneOfChange(verdict)}>{verdict.replaceAll('_', ' ')}</Badge>{' '}
        <Badge tone={TONES[status] ?? 'plain'}>
          {status === 'held' || status === 'accepted' ? <Term name={status}>{status}</Term> : status}
        </Badge>
      </h3>
      <p class="note">
        First seen {timeOf(since)}. {evidenceOf(release)} {STATUSES[status]}
      </p>
      {writes && <Acceptance release={release} />}
      {open ? <Details release={release} /> : changes[0] && <p>{visible(changes[0].what)}</p>}
    </li>
  );
}

/** An address leaves out what its release does not have. Only one without a version opens the newest that fits. */
function namedBy(params: Params, releases: Release[]): Release | undefined {
  const wanted = (key: string, own: string): string => params[key] ?? (params.version ? '' : own);
  return releases.find((release) => Object.entries(keysOf(release)).every(([key, own]) => own === wanted(key, own)));
}

export const Releases = ({ params, known }: ViewProps): VNode => (
  <Loading of={useAnswer<ReleaseList>('releases')}>
    {({ releases }) => {
      const chosen = namedBy(params, releases);
      if (releases.length === 0)
        return (
          <Absent>
            There is no release to compare yet. That takes finished runs of two values of service.version.
          </Absent>
        );
      return (
        <>
          {params.version && !chosen && (
            <p class="missing">
              The link names {params.service && `${nameOf(params)} `}
              {withLlm(params.version, params.llm)}, and no such release has been compared.
            </p>
          )}
          <ul class="list">
            {releases.map((release) => (
              <ReleaseItem
                key={JSON.stringify(keysOf(release))}
                release={release}
                open={release === chosen}
                writes={known.access.role === 'write'}
              />
            ))}
          </ul>
        </>
      );
    }}
  </Loading>
);
