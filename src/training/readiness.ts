import type { Config } from '../config/schema.js';
import { scoresNeeded } from '../ml/statistics.js';
import type { AgentModel } from '../model/models.js';
import type { PredictorData } from '../risk/predictor.js';
import { spoken } from '../steps/symbols/symbols.js';
import { type LabelNeed, labelNeeds, stillNeeded } from './label-needs.js';

/** What a model can do in one respect. Unless it is `ready`, the text says what more that needs. */
type Capability = { text: string; ready: boolean };

const percent = (share: number): string => `${Number((100 * share).toPrecision(2))}%`;

function findingLines({ norms, findings }: Partial<PredictorData> = {}): string[] {
  const marked = findings?.marked.map((each) => each.trim().replace(' ', ' of ')) ?? [];
  return [
    ...(norms?.precedences.slice(0, 5) ?? []).map(
      ({ step, requires, kept, runs }) =>
        `skipped_step: ${spoken(requires)} came before ${spoken(step)} in ${kept} of ${runs} runs`,
    ),
    ...(norms?.input ? [`context_growth: above ${norms.input.limit.toLocaleString('en')} input tokens`] : []),
    ...(marked.length > 0 ? [`marked without an alarm: ${marked.join(', ')}`] : []),
  ];
}

function riskCapabilities(
  { data: { successes, failures }, main: predictor }: AgentModel,
  config: Config,
): Capability[] {
  const needs = labelNeeds(config);
  const neededFor = (need: LabelNeed): string =>
    stillNeeded(need, successes, failures) ?? 'more labelled runs with content captured';
  if (!predictor?.risk) {
    const first = needs.find(({ gives }) => gives !== 'suspect')!;
    return [{ text: `risk: not built; it needs ${neededFor(first)}`, ready: false }];
  }
  const { auroc, suspect, provisional, words } = predictor;
  const from = `from ${successes} successes and ${failures} failures${words ? ', with words' : ''}`;
  const ranks = auroc
    ? `; it ranks a failed run above a good one ${percent(auroc.value)} of the time (${percent(auroc.low)} to ${percent(auroc.high)}; chance is 50%)`
    : '';
  const riskText = provisional
    ? `risk: provisional, ${from}${ranks}. Use it to sort runs, and not as a probability. The alarm can use it after ${neededFor(needs.at(-1)!)}`
    : `risk: ready, ${from}${ranks}`;
  const suspectText = suspect
    ? `suspect: for at most ${percent(suspect.budget)} of good runs; it marked ${percent(suspect.caught)} of held-out failures`
    : `suspect: not built; it needs ${neededFor(needs.at(-2)!)}`;
  return [
    { text: riskText, ready: !provisional },
    { text: suspectText, ready: Boolean(suspect) },
  ];
}

function alarmText({ main }: AgentModel, config: Config): string {
  const { alarm, reference } = main ?? {};
  const runs = reference?.of === 'good' ? 'good runs' : 'runs';
  const budget = config.alarm.false_alarms;
  if (!alarm) {
    const needed = scoresNeeded(budget);
    const more = needed - (reference?.runs ?? 0);
    return `alarm: findings only; a budget of ${percent(budget)} needs ${needed} ${runs}, ${more} more`;
  }
  const watches = {
    risk: 'on high risk',
    rarity: 'on rare behaviour',
    steps: `after ${alarm.high} steps, as the classifier did no better than this cap`,
  };
  const caught = alarm.caught === undefined ? '' : `; it caught ${percent(alarm.caught)} of held-out failures`;
  return `alarm: ${watches[alarm.by]}, for at most ${percent(alarm.budget)} of ${runs}${caught}`;
}

const capabilitiesOf = (model: AgentModel, config: Config): Capability[] => [
  ...['findings and surprise: ready', ...findingLines(model.main)].map((text) => ({ text, ready: true })),
  ...riskCapabilities(model, config),
  { text: alarmText(model, config), ready: Boolean(model.main?.alarm) },
];

/** What a model can do, and what more it needs for the rest: a line for each signal. */
export const readiness = (model: AgentModel, config: Config): string[] =>
  capabilitiesOf(model, config).map(({ text }) => text);

/** Only the lines about what it cannot do yet. */
export const unmetNeeds = (model: AgentModel, config: Config): string[] =>
  capabilitiesOf(model, config).flatMap(({ text, ready }) => (ready ? [] : text));
