// Turns a run's summary into the rows that it is found and counted by.
import { labelDigest } from '../archive/deletions.js';
import { outcomeFor } from '../archive/packed-run.js';
import { FEEDBACK, feedbackKeys, problemKey } from '../archive/triage.js';
import type { Outcome } from '../config/outcome.js';
import type { RunSummary } from '../engine/runs/summary.js';
import type { Labels } from '../files/labels.js';
import {
  arrivalOf,
  fingerprintOf,
  latestOf,
  type Occurrence,
  occurrencesIn,
  SUSPECT,
} from '../insights/problems/run-problems.js';
import type { HumanVerdicts } from '../insights/runs/views.js';
import { OUTAGE, outageBehind, UNUSUAL } from '../risk/causes.js';
import { ERROR_CLASSES } from '../steps/failures/error-class.js';
import { historyOf, noteProblem } from './history.js';
import type { Value } from './sqlite.js';
import type { Tables } from './tables.js';

/** How long an alarm waits for its turn to end. With the next poll, it is still notified within a minute. */
const WAIT_MS = 20_000;

export const errorBit = (name: string): number => 1 << (ERROR_CLASSES as readonly string[]).indexOf(name);

/** A NUL would end the text that SQLite searches. */
export const searchable = (text: string): string => text.toLowerCase().toWellFormed().replaceAll('\0', '\ufffd');

export function verdictsOn(tables: Tables, run: RunSummary): HumanVerdicts {
  const labels: Labels = new Map();
  for (const id of run.ids) {
    const outcome = tables.sql.value<Outcome>('SELECT outcome FROM labels WHERE digest = ?', labelDigest(id));
    if (outcome) labels.set(id, outcome);
  }
  const said = feedbackKeys(run).map((key) => tables.record(FEEDBACK, key)?.feedback);
  return { outcome: outcomeFor(run, labels), feedback: said.find(Boolean) };
}

/** Each table's rows are written in one place, and so always have the same columns. */
const inserts = new Map<string, string>();

function insert({ sql }: Tables, table: string, row: Record<string, Value>): void {
  if (!inserts.has(table)) {
    const names = Object.keys(row);
    inserts.set(table, `INSERT INTO ${table} (${names}) VALUES (${names.map(() => '?')})`);
  }
  sql.run(inserts.get(table)!, ...Object.values(row));
}

/** What followed from a finding may have begun before that showed, and each one's cost runs to the end of the run. */
const costOf = ({ found, related }: Occurrence, cost: 'tokensAfter' | 'secondsLost'): number =>
  related.reduce((most, each) => Math.max(most, each[cost] ?? 0), found[cost] ?? 0);

/** An outage shows as failures, loops and odd scores some seconds before any turn ends on it. */
function outageOf({ run: { service, environment }, found }: Occurrence): string | undefined {
  const outage = found.name === OUTAGE ? undefined : outageBehind(found);
  return outage && problemKey({ service, environment, finding: OUTAGE, tool: outage.tool });
}

/** What a run's row and those of its occurrences have in common. `hash` orders runs that began together, and the sample for labelling. */
interface SharedColumns extends HumanVerdicts {
  run: number;
  hash: number;
}

function addOccurrence(
  tables: Tables,
  shared: SharedColumns,
  occurrence: Occurrence,
  problem: number,
  cause: number | undefined,
): void {
  const { run, hash, outcome, feedback } = shared;
  const { run: summary, found, raised } = occurrence;
  const { seen, shown } = latestOf(occurrence);
  const [alarmed, outage] = [summary.alarm !== undefined, outageOf(occurrence)];
  // What only stands for the run as a whole has no step to count from.
  const placed = found.name !== SUSPECT && (found.name !== UNUSUAL || found.tool !== undefined);
  const metered = placed && (summary.inputTokens ?? summary.outputTokens) !== undefined;
  // biome-ignore format: a row
  insert(tables, 'showings', {
    run, hash, problem, seen, shown, alarmed, raised, metered,
    facet: tables.facets.idOf({ problem, cause, release: found.release, error: found.error, outage }),
    at: found.at, started: summary.start / 1000, ended: summary.end / 1000, raised_at: raised ? seen : 0,
    waits_until: summary.working && (found.name === UNUSUAL || outage) ? arrivalOf(occurrence) + WAIT_MS : 0,
    marks: Boolean(found.marks), muted: Boolean(found.muted), agent: JSON.stringify(found.agentAtFault),
    marked_right: alarmed && feedback === 'right', marked_wrong: alarmed && feedback === 'wrong',
    labelled: outcome !== undefined, failed: outcome === 'failure',
    tokens: metered ? costOf(occurrence, 'tokensAfter') : 0, millis: Math.round(1000 * costOf(occurrence, 'secondsLost')),
  });
}

export function addRows(tables: Tables, shared: SharedColumns, summary: RunSummary): void {
  const { run, hash, outcome, feedback } = shared;
  const { service, environment, release, llms, bare, checks, alarm, path, errors = [] } = summary;
  const occurrences = occurrencesIn(summary);
  const problems = occurrences.map((each) => noteProblem(tables, problemKey(fingerprintOf(each)), historyOf(each)));
  for (const [i, occurrence] of occurrences.entries()) {
    const cause = problems[occurrences.findIndex(({ related }) => related.includes(occurrence.found))];
    // A summary that was not written here could list one problem twice.
    if (problems.indexOf(problems[i]!) === i) addOccurrence(tables, shared, occurrence, problems[i]!, cause);
  }
  const showing = [...new Set(occurrences.flatMap(({ folded, found }) => (folded ? [] : (found.release ?? [null]))))];
  const words = [...path.symbols, ...occurrences.flatMap(({ found }) => [found.name, found.rule, found.tool]), alarm];
  // biome-ignore format: a row
  insert(tables, 'runs', {
    run, hash, feedback,
    profile: tables.profiles.idOf({ service, environment, release, llms, bare, checks, showing }),
    terms: tables.terms.idOf(searchable([...new Set(words)].sort().join('\n'))),
    errors: errors.reduce((bits, name) => bits | errorBit(name), 0),
    started: summary.start / 1000, ended: summary.end / 1000, at: summary.at, cut_at: summary.cutAt ?? 0,
    succeeded: outcome === 'success', failed: outcome === 'failure', unlabelled: !outcome && !summary.fragment,
    alarmed: alarm !== undefined, working: Boolean(summary.working), awaited: Boolean(summary.awaited),
  });
}

export function removeRows({ sql }: Tables, run: number): void {
  sql.run('DELETE FROM showings WHERE run = ?', run);
  sql.run('DELETE FROM runs WHERE run = ?', run);
}
