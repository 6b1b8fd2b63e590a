import { z } from 'zod';
import type { ChatMessage, Conversation, Mark } from '../../conversation/schema.js';
import { reasonInWords } from '../../insights/coverage/unjudged.js';
import { filterSchema } from '../../insights/runs/filter.js';
import { type RunRow, searchSchema } from '../../insights/runs/views.js';
import { groupBy } from '../../ml/collections.js';
import { FILTERS, problemId, problemWith } from './problems.js';
import { notJudged, pageOf, paging, tool } from './tool.js';

/** How many messages before the step at fault the first page begins. */
const LEAD = 6;
const MAX_CALLS = 20;

/** The part of a long text in which its first quote stands. */
function excerpt(text: string, most: number, quotes: readonly string[] = []): string {
  if (text.length <= most) return text;
  const from = Math.max(0, Math.min(text.indexOf(quotes[0] ?? '') - (most >> 2), text.length - most));
  const cut = (count: number): string => (count > 0 ? `[${count} characters left out]` : '');
  return `${cut(from)}${text.slice(from, from + most)}${cut(text.length - from - most)}`.toWellFormed();
}

function shown({ role, content, tool_calls, name, error, step, agent }: ChatMessage, marks: Mark[], most: number) {
  const textOf = (text: string | null | undefined, call?: number): string | undefined =>
    typeof text === 'string' ? excerpt(text, most, marks.find((mark) => mark.call === call)?.quotes) : undefined;
  const calls = tool_calls
    ?.map((call, i) => ({
      tool: excerpt(call.function.name, 200),
      step: call.step,
      untrusted_text: textOf(call.function.arguments, i),
    }))
    .filter((_, i) => i < MAX_CALLS || marks.some(({ call }) => call === i));
  const text = [content, error !== true && error].filter((part) => typeof part === 'string').join('\n');
  return {
    ...{ role, step, agent, tool: name && excerpt(name, 200), failed: error ? true : undefined, calls },
    calls_left_out: (tool_calls?.length ?? 0) - (calls?.length ?? 0) || undefined,
    untrusted_text: textOf(text || content),
    evidence: marks.length > 0 ? [...new Set(marks.map(({ what }) => what))] : undefined,
  };
}

interface Reading {
  step?: number | undefined;
  limit: number;
  cursor?: string | undefined;
  characters: number;
}

function pageAround({ messages, evidence, missing }: Conversation, { step, limit, cursor, characters }: Reading) {
  const atStep = messages.findIndex((each) => [each, ...(each.tool_calls ?? [])].some((part) => part.step === step));
  const marked = evidence.find((each) => each.marks.length > 0 && each.step === (step ?? each.step))?.marks[0]?.message;
  const fault = marked ?? (step === undefined ? 0 : atStep);
  const from = Number(cursor ?? Math.max(0, fault - Math.min(LEAD, limit - 1)));
  const marks = groupBy(
    evidence.flatMap((each) => each.marks),
    ({ message }) => message,
  );
  const { items, ...page } = pageOf(messages, { limit, cursor: String(from) });
  return {
    evidence: evidence.map(({ finding, rule, tool, step, marks }) => ({
      ...{ finding, rule, tool, step },
      marks: marks.slice(0, 6).map(({ message, what, quotes }) => ({
        ...{ message, what },
        untrusted_text: excerpt(quotes.join(' … '), 300) || undefined,
      })),
    })),
    messages: items.map((each, i) => ({ message: from + i, ...shown(each, marks.get(from + i) ?? [], characters) })),
    ...{ ...page, previous: from > 0 ? String(Math.max(0, from - limit)) : undefined },
    missing,
  };
}

const summarise = ({ findings, environment = '', ...run }: RunRow) => ({
  ...{ ...run, environment },
  findings: findings.slice(0, 10).map(({ name, rule, tool, step }) => ({ name, rule, tool, step })),
});

export const RUN_TOOLS = {
  find_runs: tool(
    'Searches runs, newest first: those of one problem, or by words, finding, release, error or label.',
    {
      problem: problemId.optional(),
      ...FILTERS,
      ...filterSchema.pick({ q: true, errorClass: true, label: true }).shape,
      limit: paging(10).limit,
      cursor: searchSchema.shape.cursor,
    },
    async ({ source }, { problem: id, limit, cursor, ...given }) => {
      const known = id === undefined ? undefined : await problemWith(id, source);
      const { service, environment, agent, finding, rule, tool } = known?.problem ?? {};
      const filter = { ...given, ...(known && { service, environment, finding }) };
      const { runs, ...page } = await source.search({
        ...filter,
        agent,
        rule,
        tool,
        match: known?.match,
        limit,
        cursor,
      });
      return {
        runs: runs.map(summarise),
        ...page,
        not_judged: await notJudged((await source.problems(filter)).checks, source),
      };
    },
  ),
  get_run: tool(
    "Gives one run's findings, and a page of its conversation around the step at fault, with the evidence picked out.",
    {
      id: z.string().min(1).describe("A conversation's id, or a trace's."),
      service: FILTERS.service,
      environment: FILTERS.environment,
      step: z.int().min(1).optional().describe('The step to show. Without it, that of the first finding.'),
      characters: z.int().min(100).max(20_000).default(600).describe('How much of each text to give.'),
      ...paging(12),
      cursor: paging(12).cursor.describe('The number of the first message to give, such as a `next` or a `previous`.'),
    },
    async ({ source }, { id, service, environment, ...reading }) => {
      const { path, unjudged, ...run } = await source.run({ id, service, environment });
      const [conversation] = await source.conversations([
        { id: run.id, service: run.service, environment: run.environment ?? '' },
      ]);
      const not_judged = [...groupBy(Object.entries(unjudged), ([, reason]) => reason)].map(([reason, own]) => ({
        findings: own.map(([name]) => name),
        why: reasonInWords(reason).why,
      }));
      if (typeof conversation === 'object')
        return { ...run, not_judged, conversation: pageAround(conversation, reading) };
      const steps = path.map(({ symbol, failed }, i) => ({ step: i + 1, symbol, failed: failed || undefined }));
      const around = Math.max(0, (reading.step ?? run.findings[0]?.step ?? 1) - Math.min(LEAD, reading.limit));
      const { items, ...page } = pageOf(steps, { ...reading, cursor: reading.cursor ?? String(around) });
      return { ...run, not_judged, conversation: { missing: [conversation] }, path: { steps: items, ...page } };
    },
  ),
};
