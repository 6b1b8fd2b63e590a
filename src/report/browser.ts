// The page's script. It is put in the page as compiled, so it may import only types. All that came of spans is set as text.
import type { RunView, StepView } from './runs.js';
import type { AgentData } from './sections.js';

const percent = (share: number): string => `${Math.round(100 * share)}%`;

const SERIES: { pick(step: StepView): number | null; top: number; say(value: number): string }[] = [
  { pick: (step) => step[1], top: 8, say: (bits) => `${bits.toFixed(1)} bits` },
  { pick: (step) => step[2], top: 1, say: (rate) => rate.toFixed(2) },
  { pick: (step) => step[3], top: 1, say: percent },
];

const outcomeOf = ({ outcome }: RunView): string =>
  ({ failure: 'failed', success: 'good', none: 'unlabelled' })[outcome ?? 'none'];

function titleOf(run: RunView): string {
  const score = run.risk === undefined ? `${run.bits.toFixed(1)} bits` : percent(run.risk);
  return `${score} · ${outcomeOf(run)}${run.alarm ? ' · alarm' : ''} · ${run.length} steps · ${run.id}`;
}

function drawSeries(charts: Iterable<Element>, { steps, alarm }: RunView, now: number): void {
  const x = (step: number): number => (steps.length > 1 ? (100 * (step - 1)) / (steps.length - 1) : 50);
  [...charts].forEach((chart, i) => {
    const { pick, top, say } = SERIES[i]!;
    const values = steps.map(pick);
    const highest = Math.max(top, ...values.map(Number));
    const points = values.flatMap((value, n) => (value === null ? [] : `${x(n + 1)} ${39 - (38 * value) / highest}`));
    const value = values[now - 1] ?? null;
    chart.querySelector('b')!.textContent = value === null ? 'needs labels' : say(value);
    chart.querySelector('.line')!.setAttribute('d', points.length ? `M${points.join('L')}h0` : '');
    chart.querySelector('.here')!.setAttribute('d', `M${x(now)} 0V40`);
    chart
      .querySelector('.raised')!
      .setAttribute('d', alarm && alarm.step <= steps.length ? `M${x(alarm.step)} 0V40` : '');
  });
}

/** Marks the way so far, and says whether the picture has the last step of it. */
function markPath(frame: Element, path: number[]): boolean {
  const mark = (selector: string, name: string): Element | null => {
    const element = frame.querySelector(selector);
    element?.classList.add(name);
    return element;
  };
  const edge = (i: number): string => `[data-from="${path[i - 1]}"][data-to="${path[i]}"]`;
  for (const element of frame.querySelectorAll('.past, .now')) element.classList.remove('past', 'now');
  path.forEach((state, i) => {
    mark(`[data-state="${state}"]`, 'past');
    mark(edge(i), 'past');
  });
  const state = mark(`[data-state="${path.at(-1)}"]`, 'now')?.getBoundingClientRect();
  const view = frame.getBoundingClientRect();
  if (state && (state.left < view.left || state.right > view.right))
    frame.scrollLeft += state.left - view.left - view.width / 2;
  if (state && (state.top < view.top || state.bottom > view.bottom))
    frame.scrollTop += state.top - view.top - view.height / 2;
  return Boolean(mark(edge(path.length - 1), 'now'));
}

function linkTo(trace: string, template: string | undefined): (Node | string)[] {
  if (!template) return [`Trace ${trace}`];
  const href = template.replaceAll('{trace_id}', encodeURIComponent(trace));
  return [
    Object.assign(document.createElement('a'), {
      href,
      target: '_blank',
      rel: 'noreferrer',
      textContent: "Open this step's trace",
    }),
  ];
}

function enliven(section: Element, { states, runs, traceUrl }: AgentData): void {
  const find = <Kind extends HTMLElement>(selector: string): Kind => section.querySelector<Kind>(selector)!;
  const [list, slider, search] = [
    find<HTMLSelectElement>('select'),
    find<HTMLInputElement>('[type=range]'),
    find<HTMLInputElement>('[type=search]'),
  ];
  const chosen = (): RunView => runs[Number(list.value)]!;

  function showStep(): void {
    const [run, now] = [chosen(), Number(slider.value)];
    const [symbol, , , , failed, trace] = run.steps[now - 1]!;
    const drawn = markPath(find('.frame'), [
      0,
      ...run.steps.slice(0, now).map((step) => states.indexOf(run.symbols[step[0]]!, 1)),
    ]);
    const notes = [
      failed && 'failed',
      !drawn && 'its transition is not drawn',
      run.alarm?.step === now && 'raises the alarm',
    ].filter(Boolean);
    find('.step').textContent =
      `Step ${now} of ${run.length}: ${run.symbols[symbol]}${notes.length ? ` (${notes.join('; ')})` : ''}`;
    find('.trace').replaceChildren(...linkTo(run.traces[trace]!, traceUrl));
    drawSeries(section.querySelectorAll('.series'), run, now);
  }

  function showRun(): void {
    const { alarm, steps, length } = chosen();
    const cut = steps.length < length ? ` Only its first ${steps.length} steps are here.` : '';
    find('.about').textContent =
      `${alarm ? `Alarm at step ${alarm.step}: ${alarm.reason}.` : 'It raised no alarm.'}${cut}`;
    slider.max = String(steps.length);
    slider.value = String(alarm?.step ?? 1);
    showStep();
  }

  function showList(): void {
    const words = search.value.toLowerCase().split(/\s+/);
    const textOf = (run: RunView): string =>
      [titleOf(run), run.outcome, run.alarm?.reason, ...run.symbols, ...run.traces].join(' ').toLowerCase();
    list.replaceChildren(
      ...runs.flatMap((run, i) =>
        words.every((word) => textOf(run).includes(word)) ? new Option(titleOf(run), String(i)) : [],
      ),
    );
    list.selectedIndex = 0;
    find('.run').hidden = list.length === 0;
    find('.runs .absent').hidden = list.length > 0;
    if (list.length > 0) showRun();
  }

  search.addEventListener('input', showList);
  list.addEventListener('change', showRun);
  slider.addEventListener('input', showStep);
  for (const button of section.querySelectorAll('button')) {
    button.addEventListener('click', () => {
      slider.stepUp(Number(button.dataset.by));
      showStep();
    });
  }
  showList();
}

for (const section of document.querySelectorAll('.agent')) {
  const data = section.querySelector('script')?.textContent;
  if (data) enliven(section, JSON.parse(data));
}
