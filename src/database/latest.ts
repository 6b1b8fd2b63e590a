// What a problem's latest runs say of it.
import { problemKey } from '../archive/triage.js';
import { fingerprintOf, occurrencesIn } from '../insights/problems/run-problems.js';
import type { Problem } from '../insights/problems/schema.js';
import { groupBy } from '../ml/collections.js';
import { timeOf } from '../otlp/transcript-keys.js';
import { errorName } from '../steps/failures/error-class.js';
import { allOf, type Clause, clause, oneOf } from './clause.js';
import type { ProblemRow, Scope } from './scope.js';
import type { Tables } from './tables.js';

const EXAMPLES = 5;
/** The error and the agent are those of this many of the latest runs, so that today's outage is not named for last week's. */
const LATEST = 20;
/** After a pause this long, in microseconds, a problem has begun again. */
const PAUSE = 3600e6;
const NEWEST_FIRST: Clause = [`ORDER BY at DESC, seen DESC, run DESC LIMIT ${LATEST}`];

/** The items with the commonest key. Of several such keys, the first wins. */
const commonest = <Item>(items: readonly Item[], keyOf: (item: Item) => unknown): Item[] =>
  [...groupBy(items, keyOf).values()].sort((a, b) => b.length - a.length)[0] ?? [];

type ErrorFacts = Pick<Problem, `error${'Class' | 'Status' | 'Runs' | 'Since'}`>;

function errorIn({ sql, facets }: Tables, shown: Clause, own: readonly number[], latest: number): ErrorFacts {
  const failing = own.filter((id) => facets.get(id).error);
  if (failing.length === 0) return {};
  // It goes back an hour at a time, until an hour has nothing earlier.
  const since = sql.value(
    ...clause`WITH RECURSIVE back(reached) AS (SELECT ${latest} UNION SELECT
      (SELECT at FROM showings WHERE ${shown} AND at >= reached - ${PAUSE} ORDER BY at LIMIT 1) FROM back)
    SELECT min(reached) FROM back`,
  );
  const among = (some: readonly number[]): Clause => allOf(shown, ['at >= ?', since], oneOf('facet', some));
  const errors = sql
    .column(...clause`SELECT facet FROM showings WHERE ${among(failing)} ${NEWEST_FIRST}`)
    .map((id) => facets.get(id).error!);
  const [error] = commonest(
    commonest(errors, (each) => each.class),
    ({ status }) => status,
  );
  if (!error) return {};
  const same = among(failing.filter((id) => errorName(facets.get(id).error!) === errorName(error)));
  const [errorRuns, first] = sql.get<[number, number]>(
    ...clause`SELECT count(*), min(at) FROM showings WHERE ${same}`,
  )!;
  return { errorClass: error.class, errorStatus: error.status, errorRuns, errorSince: timeOf(first) ?? undefined };
}

/** `facets` are those of its occurrences that count. With none, its history speaks for it. */
export function latestIn(
  scope: Scope,
  { id, key, history }: ProblemRow,
  facets: readonly number[],
): ErrorFacts & Pick<Problem, 'lastSeen' | 'reason' | 'examples' | 'exampleSteps' | 'exampleTraces' | 'agentAtFault'> {
  const { tables } = scope;
  const shown = allOf(['problem = ?', id], oneOf('facet', facets), scope.on('showings'));
  const latest = tables.sql.all<[run: number, at: number, agent: string | null]>(
    ...clause`SELECT run, at, agent FROM showings WHERE ${shown} ${NEWEST_FIRST}`,
  );
  const examples = latest
    .slice(0, EXAMPLES)
    .flatMap(
      ([run]) => occurrencesIn(tables.summaryOf(run)).find((each) => problemKey(fingerprintOf(each)) === key) ?? [],
    );
  const { at, reason } = examples[0]?.found ?? history.last;
  const [agent] = commonest(
    latest.flatMap(([, , name]) => name ?? []),
    (name) => name,
  );
  return {
    ...errorIn(tables, shown, facets, at),
    agentAtFault: agent && JSON.parse(agent),
    lastSeen: timeOf(at),
    reason,
    examples: examples.map(({ run }) => run.id),
    exampleSteps: examples.map(({ found }) => found.step ?? null),
    exampleTraces: examples.map(({ found }) => found.trace),
  };
}
