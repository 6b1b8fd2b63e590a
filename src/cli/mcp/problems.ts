import { z } from 'zod';
import { digestOf } from '../../archive/deletions.js';
import { problemKey } from '../../archive/triage.js';
import { InputError } from '../../config/input-error.js';
import { PROBLEM_NAMES } from '../../insights/problems/run-problems.js';
import type { Problem } from '../../insights/problems/schema.js';
import { filterSchema } from '../../insights/runs/filter.js';
import type { RunSource } from '../sources/source.js';
import { notJudged, pageOf, paging, tool } from './tool.js';

export const FILTERS = {
  ...filterSchema.pick({ service: true, environment: true, release: true }).shape,
  finding: z.enum(PROBLEM_NAMES).optional(),
  hours: z.number().positive().optional().describe('Only runs that ended within this many hours.'),
};

export const problemId = z.string().describe("A problem's `id`, from list_problems.");

/** The finding comes first, so that a problem can be found again even where all its runs count under another. */
const idOf = (problem: Problem): string => `${problem.finding}-${digestOf(problemKey(problem)).slice(0, 8)}`;

export async function problemWith(id: string, source: RunSource) {
  for (const finding of [undefined, id.split('-')[0]]) {
    const { problems, checks } = await source.problems({ finding });
    const problem = problems.find((each) => idOf(each) === id);
    if (problem) return { problem, checks, match: finding ? ('fingerprint' as const) : ('problem' as const) };
  }
  throw new InputError('no problem has this id; list_problems gives them');
}

const summarise = (problem: Problem) => {
  const { service, environment, agent, finding, rule, tool, title, runs, share, trend, status, reason } = problem;
  const names = { id: idOf(problem), service, environment, agent, finding, rule, tool, title };
  return { ...names, runs, share: Number(share.toPrecision(3)), trend, status, reason };
};

export const PROBLEM_TOOLS = {
  list_problems: tool(
    'Lists what went wrong across runs, worst first. A problem is the runs that share a finding and a tool.',
    { ...FILTERS, ...paging(10) },
    async ({ source }, { limit, cursor, ...filter }) => {
      const { problems, checks, runs, runsWithProblems, omitted } = await source.problems(filter);
      const { items, ...page } = pageOf(problems, { limit, cursor });
      const unjudged =
        runs === 0 ? [{ what: 'No run matches, so nothing was looked at.' }] : await notJudged(checks, source);
      return { runs, runsWithProblems, problems: items.map(summarise), ...page, omitted, not_judged: unjudged };
    },
  ),
  get_problem: tool(
    'Gives one problem: what to do about it, its error, its cost, when it began, and example runs to read with get_run.',
    { id: problemId },
    async ({ source }, { id }) => {
      const { problem, checks } = await problemWith(id, source);
      const { examples, exampleSteps, exampleTraces, history, service, environment = '', ...rest } = problem;
      const own = checks.filter(
        (each) => each.service === service && each.finding === problem.finding && each.rule === problem.rule,
      );
      return {
        ...rest,
        ...summarise(problem),
        examples: examples.map((run, i) => ({ id: run, service, environment, step: exampleSteps[i] ?? undefined })),
        not_judged: await notJudged(own, source),
      };
    },
  ),
};
