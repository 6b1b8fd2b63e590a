// Turns a run's summary into the rows that it is found and counted by.
import { labelDigest } from '../archive/deletions.js';
import { outcomeFor } from '../archive/packed-run.js';
import { FEEDBACK, feedbackKey, problemKey } from '../archive/triage.js';
import type { Outcome } from '../config/outcome.js';
import type { RunSummary } from '../engine/runs/summary.js';
import type { Labels } from '../files/labels.js';
import { fingerprintOf, latestOf, type Showing, SUSPECT, showingsIn } from '../insights/run-problems.js';
import type { Verdicts } from '../insights/run-views.js';
import { OUTAGE, outageBehind, UNUSUAL } from '../risk/causes.js';
import { ERROR_CLASSES } from '../steps/error-class.js';
import { historyOf, noteProblem } from './history.js';
import type { Value } from './sqlite.js';
import type { Tables } from './tables.js';

/** How long news waits for its turn to end. With the next look, it is still told within a minute. */
const WAIT_MS = 20_000;

export const errorBit = (name: string): number => 1 << (ERROR_CLASSES as readonly string[]).indexOf(name);

/** A NUL would end the text that SQLite searches. */
export const searchable = (text: string): string => text.toLowerCase().toWellFormed().replaceAll('\0', '\ufffd');

export function verdictsOn(tables: Tables, run: RunSummary): Verdicts {
  const labels: Labels = new Map();
  for (const id of run.ids) {
    const outcome = tables.sql.value<Outcome>('SELECT outcome FROM labels WHERE digest = ?', labelDigest(id));
    if (outcome) labels.set(id, outcome);
  }
  return { outcome: outcomeFor(run, labels), feedback: tables.record(FEEDBACK, feedbackKey(run))?.feedback };
}

function insert({ sql }: Tables, table: string, row: Record<string, Value>): void {
  const names = Object.keys(row);
  sql.run(`INSERT INTO ${table} (${names}) VALUES (${names.map(() => '?')})`, ...Object.values(row));
}

/** What followed from a finding may have begun before that showed, and each one's cost runs to the end of the run. */
const costOf = ({ found, related }: Showing, cost: 'tokensAfter' | 'secondsLost'): number =>
  related.reduce((most, each) => Math.max(most, each[cost] ?? 0), found[cost] ?? 0);

/** An outage shows as failures, loops and odd scores some seconds before any turn ends on it. */
function outageOf({ run: { service, environment }, found }: Showing): string | undefined {
  const outage = found.name === OUTAGE ? undefined : outageBehind(found);
  return outage && problemKey({ service, environment, finding: OUTAGE, tool: outage.tool });
}

function countsOf(showing: Showing, { outcome, feedback }: Verdicts): Record<string, Value> {
  const { run, found, raised } = showing;
  const { seen, shown } = latestOf(showing);
  const alarmed = run.alarm !== undefined;
  // What only stands for the run as a whole has no step to count from.
  const placed = found.name !== SUSPECT && (found.name !== UNUSUAL || found.tool !== undefined);
  const metered = placed && (run.inputTokens ?? run.outputTokens) !== undefined;
  const waits = run.working && (found.name === UNUSUAL || outageOf(showing));
  return {
    ...{ at: found.at, seen, shown, marks: Boolean(found.marks), muted: Boolean(found.muted), alarmed, raised },
    ...{ marked_right: alarmed && feedback === 'right', marked_wrong: alarmed && feedback === 'wrong' },
    ...{ labelled: outcome !== undefined, failed: outcome === 'failure', metered, raised_at: raised ? seen : 0 },
    tokens: metered ? costOf(showing, 'tokensAfter') : 0,
    millis: Math.round(1000 * costOf(showing, 'secondsLost')),
    waits_until: waits ? (found.seen ?? run.at) + WAIT_MS : 0,
    agent: JSON.stringify(found.agentAtFault),
  };
}

/** `hash` is that of the run's key. It orders runs that began together, and the sample for labelling. */
export function addRows(tables: Tables, run: number, hash: number, summary: RunSummary, verdicts: Verdicts): void {
  const { service, environment, release, llms, bare, checks, alarm, path, errors = [] } = summary;
  const { outcome, feedback } = verdicts;
  const showings = showingsIn(summary);
  const shared = { run, hash, started: summary.start / 1000, ended: summary.end / 1000 };
  const problems = showings.map((each) => noteProblem(tables, problemKey(fingerprintOf(each)), historyOf(each)));
  for (const [i, showing] of showings.entries()) {
    const { found } = showing;
    const cause = problems[showings.findIndex(({ related }) => related.includes(found))];
    const problem = problems[i]!;
    const facet = { problem, cause, release: found.release, error: found.error, outage: outageOf(showing) };
    // A summary that was not written here could list one problem twice.
    if (problems.indexOf(problem) === i)
      insert(tables, 'showings', {
        ...shared,
        problem,
        facet: tables.facets.idOf(facet),
        ...countsOf(showing, verdicts),
      });
  }
  const showing = [...new Set(showings.flatMap(({ folded, found }) => (folded ? [] : (found.release ?? [null]))))];
  const words = [...path.symbols, ...showings.flatMap(({ found }) => [found.name, found.rule, found.tool]), alarm];
  insert(tables, 'runs', {
    ...shared,
    profile: tables.profiles.idOf({ service, environment, release, llms, bare, checks, showing }),
    terms: tables.terms.idOf(searchable([...new Set(words)].sort().join('\n'))),
    errors: errors.reduce((bits, name) => bits | errorBit(name), 0),
    ...{ alarmed: alarm !== undefined, succeeded: outcome === 'success', failed: outcome === 'failure', feedback },
    ...{ unlabelled: !outcome && !summary.fragment, at: summary.at, cut_at: summary.cutAt ?? 0 },
    ...{ working: Boolean(summary.working), awaited: Boolean(summary.awaited) },
  });
}

export function removeRows({ sql }: Tables, run: number): void {
  sql.run('DELETE FROM showings WHERE run = ?', run);
  sql.run('DELETE FROM runs WHERE run = ?', run);
}
