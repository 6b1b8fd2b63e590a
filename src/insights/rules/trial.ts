import type { PackedRun } from '../../archive/packed-run.js';
import { configFor } from '../../config/agents.js';
import { ruleNames } from '../../config/rule-names.js';
import type { Config } from '../../config/schema.js';
import { timeOf } from '../../otlp/transcript-keys.js';
import type { Action } from '../../steps/record.js';
import { type Check, CheckCounts } from '../coverage/checks.js';
import { replayRun } from '../runs/replay.js';
import { unknownNames } from './unknown-names.js';

const EXAMPLES = 5;
/** Tools' names come from spans, so no more are remembered for a service. */
const MAX_ACTIONS = 10_000;

export interface RuleResult {
  rule: string;
  /** The runs that it applies to, and how many of those break it. */
  runs: number;
  flagged: number;
  /** The latest runs that break it. */
  examples: { run: string; service: string; trace: string; at: string | null; reason: string }[];
}

export interface Trial {
  runs: number;
  /** The runs that break any rule, and those that break one which alarms. */
  flagged: number;
  alarming: number;
  rules: RuleResult[];
  /** For each service and rule: the runs that it judged, and those that it could not. */
  checks: Check[];
  warnings: string[];
}

/** Holds past runs to the rules, as the service would have. */
export async function tryRules(runs: AsyncIterable<PackedRun>, config: Config): Promise<Trial> {
  const rules = ruleNames(config, ...config.agents).map(
    (rule): RuleResult => ({ rule, runs: 0, flagged: 0, examples: [] }),
  );
  const totals = { runs: 0, flagged: 0, alarming: 0 };
  const seen = new Map<string, Map<string, Action>>();
  const counts = new CheckCounts();
  for await (const packed of runs) {
    const run = replayRun(packed, undefined, config, packed.at);
    const { steps, agents, findings, checks, cutAt } = run.summary;
    if (steps === 0) continue;
    const { service, environment, id } = run.name;
    const actions = seen.get(service) ?? new Map<string, Action>();
    seen.set(service, actions);
    for (const action of run.records.flatMap((record) => record.actions))
      if (actions.size < MAX_ACTIONS) actions.set(`${action.symbol}\0${action.tool}`, action);
    const owners = agents.length > 0 ? agents : [undefined];
    const applying = owners.flatMap((agent) => ruleNames(configFor(config, { service, environment, agent })));
    totals.runs++;
    if (findings.some(({ rule }) => rule !== undefined)) totals.flagged++;
    if (findings.some(({ rule, marks }) => rule !== undefined && !marks)) totals.alarming++;
    counts.count(service, checks, cutAt);
    for (const result of rules) {
      const found = findings.find(({ rule }) => rule === result.rule);
      if (found || applying.includes(result.rule)) result.runs++;
      if (!found) continue;
      result.flagged++;
      const { trace, reason } = found;
      result.examples = [...result.examples, { run: id, service, trace, at: timeOf(found.at), reason }]
        .sort((a, b) => (b.at ?? '').localeCompare(a.at ?? ''))
        .slice(0, EXAMPLES);
    }
  }
  const known = Array.from(seen, ([service, actions]) => ({ service, actions: [...actions.values()] }));
  const warnings = unknownNames(config, known, 'the files');
  return { ...totals, rules, checks: counts.list().filter(({ rule }) => rule !== undefined), warnings };
}
