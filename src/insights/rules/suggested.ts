import type { AgentModel, Models } from '../../model/models.js';
import type { Lookup, Precedence } from '../../signals/norms.js';
import { isHandOff } from '../../steps/symbols/effects.js';
import { spoken } from '../../steps/symbols/symbols.js';

/** A rule's name has room for this much of two steps, and then for an argument or a number. */
const NAME_PART = 42;
const NAME_STEM = 95;

/** A YAML string that shows only letters and ASCII, and that survives the normalising of a config file. */
const quoted = (text: string): string =>
  JSON.stringify(text).replace(text === text.normalize() ? /[^ -~\p{L}]/gu : /[^ -~]/g, (found) =>
    found.replace(/[\s\S]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`),
  );

/** A rule would read any other symbol as a pattern, or trim it. */
const isLiteral = (symbol: string): boolean => symbol !== '' && !symbol.includes('*') && symbol === symbol.trim();

type Habit = Precedence & Partial<Lookup>;

const precedencesOf = ({ main }: AgentModel): Habit[] =>
  [...(main?.norms?.precedences ?? []), ...(main?.norms?.lookups ?? [])].filter(
    ({ step, requires }) =>
      isLiteral(step) && isLiteral(requires) && !isHandOff({ kind: 'tool', tool: spoken(requires) }),
  );

const slug = (symbol: string): string =>
  spoken(symbol)
    .replace(/[^\p{L}\p{N}_.]+/gu, '-')
    .slice(0, NAME_PART);

function requirementOf({ requires, argument, as }: Habit): string {
  if (!argument || !as) return quoted(requires);
  const same = argument === as ? `[${quoted(argument)}]` : `{ ${quoted(argument)}: ${quoted(as)} }`;
  return `{ step: ${quoted(requires)}, same: ${same} }`;
}

const indented = (lines: string[]): string[] => lines.map((line) => `  ${line}`);

/** The precedences and lookups that a model has learned, as a config file. Comments hold only numbers. */
export function suggestedRules({ all }: Models): string {
  // One name must mean one rule, since an agent's rule replaces its service's rule of that name.
  const meanings = new Map<string, string>();
  const nameOf = (habit: Habit): string => {
    const { step, requires, argument } = habit;
    const stem = `${slug(step)}-needs-${slug(requires)}${argument ? `-of-${slug(argument)}` : ''}`.slice(0, NAME_STEM);
    const meaning = `${step}\0${requirementOf(habit)}`;
    let name = stem;
    for (let count = 2; (meanings.get(name) ?? meaning) !== meaning; count++) name = `${stem}-${count}`;
    meanings.set(name, meaning);
    return name;
  };
  const rulesOf = (model: AgentModel): string[] => [
    'rules:',
    ...indented(
      precedencesOf(model).flatMap((each) => [
        `- name: ${quoted(nameOf(each))} # kept in ${each.kept} of the ${each.runs} runs that had the step`,
        `  step: ${quoted(each.step)}`,
        `  requires: ${requirementOf(each)}`,
      ]),
    ),
  ];
  const entryOf = (model: AgentModel): string[] => {
    const { service, environment, agent } = model.data;
    const others = Object.entries({ environment, agent }).flatMap(([key, value]) =>
      value === undefined ? [] : `${key}: ${quoted(value)}`,
    );
    return [`- service: ${quoted(service)}`, ...indented([...others, ...rulesOf(model)])];
  };
  const models = all.filter((model) => precedencesOf(model).length > 0);
  if (models.length === 0)
    return '# The model knows of no step that nearly always comes before a write. It needs 30 runs with that write.\nrules: []\n';
  return [
    '# These are habits of past runs. Keep those that must hold, and try them with `agent-fsm rules test`.',
    ...(all.length === 1 ? rulesOf(all[0]!) : ['agents:', ...indented(models.flatMap(entryOf))]),
    '',
  ].join('\n');
}
