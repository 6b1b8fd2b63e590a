import type { Automaton } from '../automaton/automaton.js';
import { spoken } from '../steps/symbols/symbols.js';
import { type AgentModel, identityKey, identityName, type Models } from './models.js';

/** A transition is worth a mention when its share moves this much, over at least this many steps. */
const MIN_SHIFT = 0.1;
const MIN_COUNT = 5;
const MOST_SHIFTS = 10;

const percent = (share: number): string => `${Math.round(100 * share)}%`;

function shifts(before: Automaton, after: Automaton): string[] {
  const [old, fresh] = [before, after].map(
    ({ edges }) => new Map(edges.map((edge) => [`${spoken(edge.from)} → ${spoken(edge.to)}`, edge])),
  );
  const leftInBoth = (state: string): boolean =>
    [before, after].every(({ edges }) => edges.some(({ from }) => from === state));
  return [...new Map([...old!, ...fresh!])]
    .map(([name, { from }]) => {
      const [was, is] = [old!.get(name), fresh!.get(name)];
      return { name, from, was: was?.share ?? 0, is: is?.share ?? 0, count: Math.max(was?.count ?? 0, is?.count ?? 0) };
    })
    .filter(({ from, was, is, count }) => Math.abs(is - was) >= MIN_SHIFT && count >= MIN_COUNT && leftInBoth(from))
    .sort((a, b) => Math.abs(b.is - b.was) - Math.abs(a.is - a.was))
    .slice(0, MOST_SHIFTS)
    .map(({ name, was, is }) => `${name} ${is > was ? 'rose' : 'fell'} from ${percent(was)} to ${percent(is)}`);
}

/** What changed for one agent, in words. */
export function changesBetween(before: AgentModel, after: AgentModel): string[] {
  const only = (these: readonly string[], those: readonly string[]): string[] =>
    these.filter((each) => !those.includes(each));
  const named = (symbol: string): string => (symbol.startsWith('tool:') ? `tool ${spoken(symbol)}` : `step ${symbol}`);
  const facts = ({ data, main }: AgentModel): Record<string, string | number> => ({
    'training runs': data.runs,
    risk: main?.provisional ? 'provisional' : main?.risk ? 'on' : 'off',
    words: main?.words ? 'on' : 'off',
    alarm: main?.alarm ? `by ${main.alarm.by} at ${percent(main.alarm.budget)}` : 'loops only',
  });
  const was = facts(before);
  return [
    ...only(after.automaton.symbols, before.automaton.symbols).map((symbol) => `new ${named(symbol)}`),
    ...only(before.automaton.symbols, after.automaton.symbols).map((symbol) => `${named(symbol)} is gone`),
    ...only(after.data.llms, before.data.llms).map((llm) => `new LLM ${llm}`),
    ...shifts(before.automaton, after.automaton),
    ...Object.entries(facts(after)).flatMap(([name, is]) =>
      is === was[name] ? [] : [`${name} went from ${was[name]} to ${is}`],
    ),
  ];
}

/** What changed between two versions, in words: a line for each agent that differs. */
export function diffModels(before: Models | undefined, after: Models | undefined): string[] {
  const [old, fresh] = [before, after].map(
    (models) => new Map(models?.all.map((model) => [identityKey(model.data), model])),
  );
  return [...new Map([...old!, ...fresh!])].flatMap(([key, { data }]) => {
    const [was, is] = [old!.get(key), fresh!.get(key)];
    const found = was && is ? changesBetween(was, is) : [is ? 'new model' : 'model removed'];
    return found.length ? [`${identityName(data)}: ${found.join('; ')}`] : [];
  });
}
