// The report's script: each agent's runs, to search and to step through.
import { render, type VNode } from 'preact';
import { useState } from 'preact/hooks';
import { OUTCOME_WORDS, wordsOf } from '../../insights/runs/search.js';
import { stepsOf } from '../../runlog/path.js';
import { Line } from '../components/line.js';
import { RunMarks, RunPanel, stepIn } from '../components/run.js';
import { Absent, Explained, Note } from '../components/text.js';
import { amend, useAddress } from '../components/use-address.js';
import { addressOf } from '../console/address.js';
import { percent, visible, whole } from '../format.js';
import type { AgentData } from './page.js';
import type { ReportedRun } from './runs.js';

const PAGE = 200;

const SERIES: [name: string, top: number, format: (value: number) => string][] = [
  ['Surprise', 8, (bits) => `${bits.toFixed(1)} bits`],
  ['Cycle rate', 1, (rate) => rate.toFixed(2)],
  ['Risk', 1, percent],
];

function Series({ run: { series, alarmStep }, step }: { run: ReportedRun; step: number }): VNode {
  if (!series) return <Absent>Only the riskiest runs have charts.</Absent>;
  const charts = SERIES.map(([name, top, format], i) => {
    const values = series.map((each) => each[i]!);
    const value = values[step - 1];
    return (
      <div class="series">
        <Explained
          text={`${name}: ${value === undefined ? 'not kept' : value === null ? 'needs labels' : format(value)}`}
        />
        <Line values={values} top={top} marks={{ raised: alarmStep, here: step }} />
      </div>
    );
  });
  return (
    <>
      {charts}
      <Note text="From the first step to the last. A dashed line marks the alarm." />
    </>
  );
}

function matching(word: string): (run: ReportedRun) => boolean {
  if (OUTCOME_WORDS.has(word)) return ({ outcome }) => outcome === OUTCOME_WORDS.get(word);
  if (word === 'alarm') return ({ alarm }) => alarm !== undefined;
  const has = (text: string | undefined): boolean => Boolean(text?.toLowerCase().includes(word));
  return ({ id, path, findings, alarm }) =>
    [id, alarm, ...path.symbols, ...findings.map(({ name }) => name)].some(has) ||
    path.turns.some(([, trace]) => trace.includes(word));
}

function Explorer({ id: view, drawing, runs, about, traceUrl }: AgentData & { id: string }): VNode {
  const address = useAddress();
  const params = address.view === view ? address.params : {};
  const [shown, setShown] = useState(PAGE);
  const found = wordsOf(params.q ?? '').reduce((some, word) => some.filter(matching(word)), runs);
  const chosen = runs.find(({ id }) => id === params.run) ?? found[0] ?? runs[0]!;
  const run = { ...chosen, path: stepsOf(chosen.path) };
  const step = stepIn(run, params.step);
  const list = (
    <>
      <h3>The riskiest runs</h3>
      <Note text={about} />
      <input
        type="search"
        placeholder="An id, a tool, or: alarm, failed, good"
        aria-label="Search runs"
        value={params.q ?? ''}
        onInput={({ currentTarget }) => amend(view, { q: currentTarget.value })}
      />
      <ul class="list choices">
        {found.slice(0, shown).map((each) => (
          <li key={each.id} aria-current={each === chosen ? 'true' : undefined}>
            <a
              class="id"
              href={addressOf(view, { q: params.q, run: each.id })}
              tabIndex={each === chosen ? 0 : -1}
              onKeyDown={moveFocus}
            >
              {visible(each.id)}
            </a>{' '}
            <RunMarks run={each} explained={false} />
          </li>
        ))}
      </ul>
      {found.length === 0 && <Absent>No run on this page matches.</Absent>}
      {found.length > shown && (
        <button type="button" onClick={() => setShown(shown + PAGE)}>
          Show more of the {whole(found.length)}
        </button>
      )}
      <h3 class="id">{visible(chosen.id)}</h3>
    </>
  );
  const onStep = (to: number): void => amend(view, { ...params, step: String(to) });
  return (
    <RunPanel run={run} drawing={drawing} traceUrl={traceUrl} step={step} onStep={onStep} before={list}>
      <Series run={chosen} step={step} />
    </RunPanel>
  );
}

/** The list is one stop for the Tab key, and the arrow keys move within it. */
function moveFocus(event: KeyboardEvent): void {
  const item = (event.currentTarget as Element).closest('li')!;
  const sibling = { ArrowDown: item.nextElementSibling, ArrowUp: item.previousElementSibling }[event.key];
  const next = sibling?.querySelector('a');
  if (!next) return;
  event.preventDefault();
  next.focus();
  next.click();
}

for (const section of document.querySelectorAll('.agent')) {
  const [place, data] = [section.querySelector('.explorer')!, section.querySelector('script')?.textContent];
  if (!data) continue;
  place.replaceChildren();
  render(<Explorer id={section.id} {...(JSON.parse(data) as AgentData)} />, place);
}
