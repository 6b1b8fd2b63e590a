import type { Config } from '../../config/schema.js';
import { groupBy } from '../../ml/collections.js';
import { sum } from '../../ml/data.js';
import { DETECTORS } from '../../signals/detect.js';
import type { Need } from '../../signals/finding.js';
import { adviceFor, adviceOf, GAPS, type GapDeclaration, type GapName } from './advice.js';
import { addCounts, type Counts, type Evidence, type Tally } from './evidence.js';

export interface Gap {
  gap: GapName;
  what: string;
  costs: string[];
  fix: string;
  /** The content may be in log records. */
  logs?: true | undefined;
}

export interface ServiceCoverage {
  service: string;
  /** The commonest first. */
  instrumentations: string[];
  sampled: Counts;
  gaps: Gap[];
}

/** It takes two values that stop at one length to show a limit. Any other gap shows in one span. */
const CUTS = 2;

/** Something counts as missing while less than this share has it. */
const RARE = 0.1;

/** Adds tallies up, and puts the commonest value first. */
const merged = <Value>(tallies: Tally<Value>[]): Tally<Value> =>
  [...groupBy(tallies.flat(), ([value]) => value)]
    .map(([value, pairs]): [Value, number] => [value, sum(pairs.map(([, count]) => count))])
    .sort((a, b) => b[1] - a[1]);

const needing = (lacks: readonly Need[]): string[] =>
  DETECTORS.flatMap(({ name, needs }) => (needs.some((need) => lacks.includes(need)) ? name : []));

/** The findings that a gap keeps from judging some runs, and whatever else it costs. */
function costsOf(gap: GapName): string[] {
  const { lacks = [], costs }: GapDeclaration = GAPS[gap];
  return needing(lacks).concat(costs ?? []);
}

function judge(service: string, parts: Evidence[], config: Config): ServiceCoverage {
  const counts = addCounts(parts.map((part) => part.counts));
  const instrumentations = merged(parts.map((part) => part.instrumentations)).map(([name]) => name);
  const gaps: Gap[] = [];
  const add = (gap: GapName, what: string, own?: Partial<Gap>): void => {
    gaps.push({ gap, what, costs: costsOf(gap), fix: adviceFor(gap, instrumentations), ...own });
  };
  const lacks = (have: number, all: number): boolean => have < RARE * all;
  const calls = counts.modelCalls + counts.toolCalls;

  for (const kind of ['model', 'tool'] as const) {
    const keys = merged(parts.map(({ unknown }) => unknown[kind]));
    // Beside calls that we do read, such spans are most likely their wrappers or copies.
    if (counts[`${kind}Calls`] > 0 || keys.length === 0 || gaps.length > 0) continue;
    add('dialect', `Spans with the attribute ${keys[0]![0]} look like ${kind} calls, but no dialect knows them.`);
  }

  const [length, cuts = 0] = merged(parts.map((part) => part.cuts))[0] ?? [];
  const noMessages = lacks(counts.modelCallsWithContent, counts.modelCalls);
  const noContent = lacks(counts.modelCallsWithContent + counts.toolCallsWithContent, calls);
  // Messages that were cut may be unreadable, and then look as if capture were off.
  if (cuts >= CUTS) add('content_cut', `Content is cut at a length of ${length}.`);
  else if (noContent || noMessages) {
    const logs = (noMessages && adviceOf(instrumentations).some((each) => each.logs)) || undefined;
    const cause = logs
      ? 'It is probably in log records that do not reach us, or capture is off.'
      : 'Capture seems off.';
    const what = `${noContent ? 'Calls have' : 'Model calls have'} no content. ${cause}`;
    add('content', what, { logs, ...(!noContent && { costs: needing(['messages']) }) });
  }
  if (sum(parts.map(({ full }) => full)) >= CUTS)
    add('attributes_dropped', 'Spans stop at 128 attributes, which is where an SDK drops the rest.');

  if (config.runs.by !== 'trace' && counts.conversations === 0 && counts.loneTraces > 0) {
    const { attribute } = config.runs;
    const own = attribute ? { fix: `Set ${attribute}, which "runs.attribute" names, on the agent's span.` } : {};
    const what = 'No span names a conversation, so each trace is a run. That is right for one-turn agents.';
    add('conversation', what, own);
  }
  if (lacks(counts.repliesWithFinish, counts.replies)) add('finish_reason', 'Model calls have no finish reason.');
  if (lacks(counts.modelCallsWithTokens, counts.modelCalls)) add('tokens', 'Model calls have no token counts.');
  else if (counts.modelCalls === 0 && counts.toolCalls > 0)
    add('tokens', 'There are no model calls, and so no token counts.', {
      costs: [...needing(['model_calls']), 'cost'],
      fix: "Instrument the model's client too.",
    });
  if (calls > 0 && counts.versioned === 0) add('version', 'The resource has no service.version.');
  return { service, instrumentations, sampled: counts, gaps };
}

/** What is recognised and what is missing for each service, in order of name. */
export const coverageOf = (evidence: readonly Evidence[], config: Config): ServiceCoverage[] =>
  [...groupBy(evidence, ({ service }) => service)]
    .map(([service, parts]) => judge(service, parts, config))
    .sort((a, b) => (a.service < b.service ? -1 : 1));

export const describeGap = ({ what, costs, fix }: Gap): string[] => [
  what,
  `This costs: ${costs.join(', ')}.`,
  `To mend it: ${fix}`,
];
