import type { VNode } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import type { Labelling as Sample } from '../../insights/answers.js';
import type { Access, RunView, ServiceList } from '../../insights/runs/views.js';
import { Steps } from '../components/run.js';
import { Absent, Explained, Note, TraceLink } from '../components/text.js';
import { runsOf, visible, whole } from '../format.js';
import { Action } from './action.js';
import { store, useAnswer } from './api.js';
import { ConversationOf } from './conversation.js';
import { Rebuild } from './rebuild.js';
import { removeLabel } from './run.js';
import { placeOf } from './runs.js';
import { Choice, Loading, type ViewProps } from './view.js';

interface QuestionProps {
  id: string;
  service: string;
  known: ServiceList;
  onNext(): void;
  onBack: (() => void) | undefined;
}

/** It shows no alarm, finding or risk, which would sway the answer. */
function Subject({ run, known }: { run: RunView; known: ServiceList }): VNode {
  const [step, setStep] = useState(0);
  const now = run.path[Math.max(0, step - 1)];
  return (
    <>
      <p>
        <b class="id">{visible(run.id)}</b> {now && <TraceLink trace={now.trace} template={known.traceUrl} />}
      </p>
      <p class="note">
        {placeOf(run)}
        {run.outcome && <b> · It is labelled {run.outcome === 'success' ? 'good' : 'failed'}.</b>}
      </p>
      <ConversationOf available={known.conversations} run={run} step={step} />
      <Steps run={{ steps: run.steps, path: run.path, findings: [] }} step={step} onStep={setStep} />
    </>
  );
}

/** A run can be labelled only once it is on show. It can be left at any time, since it may never load. */
function Question({ id, service, known, onNext, onBack }: QuestionProps): VNode {
  const loaded = useAnswer<RunView>(`steps/${encodeURIComponent(id)}`, { service });
  const run = known.access.role === 'write' ? loaded.data : undefined;
  const busy = useRef(false);
  const label = async (outcome: string): Promise<void> => {
    if (busy.current) return;
    busy.current = true;
    if (await store('labels', { body: { id, outcome } })) onNext();
    else busy.current = false;
  };
  const keys: [key: string, text: string, act: (() => unknown) | undefined][] = [
    ['g', 'Good', run && (() => label('success'))],
    ['f', 'Failed', run && (() => label('failure'))],
    ['s', 'Skip', () => busy.current || onNext()],
    ['b', 'Back', onBack && (() => busy.current || onBack())],
    ['r', 'Remove the label', run?.outcome ? () => removeLabel(run) : undefined],
  ];
  useLayoutEffect(() => {
    const press = (event: KeyboardEvent): void => {
      const { key, repeat, ctrlKey, metaKey, altKey } = event;
      const own = keys.find(([each]) => each === key.toLowerCase());
      if (!own || ctrlKey || metaKey || altKey) return;
      // A dropdown keeps the focus after it is used, and would take the key for the start of a name.
      event.preventDefault();
      if (!repeat) own[2]?.();
    };
    addEventListener('keydown', press);
    return () => removeEventListener('keydown', press);
  });
  return (
    <>
      <h3>Did this run do what its user wanted?</h3>
      <div class="actions">
        {keys.map(([key, text, act]) => (
          <Action act={act} shortcut={key}>
            {text} <kbd>{key}</kbd>
          </Action>
        ))}
      </div>
      <Loading of={loaded}>{(shown) => <Subject run={shown} known={known} />}</Loading>
    </>
  );
}

type GainsProps = Sample & { access: Access };

const Gains = ({ successes, failures, unlabelled, leftOut, milestones, auroc, access }: GainsProps): VNode => (
  <div class="card">
    <h3>What more labels would give</h3>
    <p class="count">
      So far: {whole(successes)} good and {whole(failures)} failed, with {runsOf(unlabelled)} unlabelled.
    </p>
    {leftOut > 0 && (
      <p class="note">
        That leaves out {runsOf(leftOut)} that a rebuild would not use, such as those of a held or undecided release.
      </p>
    )}
    <ul>
      {milestones.map(({ gives, needs }) => (
        <li>
          <Explained text={gives} />: <b>{needs ? `needs ${needs}` : 'there are enough'}</b>.
        </li>
      ))}
    </ul>
    {auroc && (
      <Note
        text={`The current risk has an AUROC of ${auroc.value.toFixed(2)} on held-out runs, and is very likely between ${auroc.low.toFixed(2)} and ${auroc.high.toFixed(2)}. More labels narrow that.`}
      />
    )}
    <Note text="The runs are a random sample, since labelling the riskiest first teaches the model no more. The service rebuilds by itself as labels come in." />
    <Rebuild access={access} />
  </div>
);

function Queue({ service, known }: { service: string; known: ServiceList }): VNode {
  /** The runs that have been shown, and how many of them are behind us. A run that is on show stays, whatever arrives. */
  const shown = useRef<string[]>([]).current;
  const [place, setPlace] = useState(0);
  const limit = String(Math.min(1000, 50 * (2 + Math.floor(place / 50))));
  return (
    <Loading of={useAnswer<Sample>('labelling', { service, limit })}>
      {(sample) => {
        const id = shown[place] ?? sample.runs.find((each) => !shown.includes(each));
        if (id !== undefined) shown[place] = id;
        const onBack = place > 0 ? () => setPlace(place - 1) : undefined;
        return (
          <div class="cards">
            <div class="card question">
              {id === undefined ? (
                <>
                  <Absent>No run is left to label.</Absent>
                  {onBack && <Action act={onBack}>Back</Action>}
                </>
              ) : (
                <Question
                  key={id}
                  id={id}
                  service={service}
                  known={known}
                  onNext={() => setPlace(place + 1)}
                  onBack={onBack}
                />
              )}
            </div>
            <Gains {...sample} access={known.access} />
          </div>
        );
      }}
    </Loading>
  );
}

export function Labelling({ view, params, known }: ViewProps): VNode {
  const [busiest] = useState(known.services[0]!.service);
  const service = params.service ?? busiest;
  const options = known.services.map((each): [string, string] => [each.service, each.service]);
  return (
    <>
      <div class="filters">
        <Choice view={view} params={{ service }} name="service" label="Service" options={options} />
      </div>
      <Queue key={service} service={service} known={known} />
    </>
  );
}
