// Which findings and rules could judge a run, and why the others could not.

import { ruleNames } from '../../config/rule-names.js';
import { type AlarmPolicy, keyOf } from '../../risk/alarm-policy.js';
import { DETECTORS, detectorsOf, findingsOf, whyUnjudged } from '../../signals/detect.js';
import type { Detector } from '../../signals/finding.js';
import { lossIn } from '../../signals/lacks.js';
import type { Reason } from '../../signals/reasons.js';
import { flatMap } from '../../steps/content/values.js';
import { anyLocked } from '../../steps/record.js';
import { hasRules, type RunRules } from '../rules/run-rules.js';
import type { Cursor } from '../score/cursor.js';
import type { TurnEnds } from './turn-ends.js';

/** The findings by their names and the rules as `rule NAME`, each listed once: as judged, or under one reason. */
export type Checks = Partial<Record<'judged' | Reason, string[]>>;

/** Each finding or rule that could not judge a run, with the reason. */
export const unjudgedIn = ({ judged: _, ...unjudged }: Checks): [key: string, reason: string][] =>
  flatMap(Object.entries(unjudged), ([reason, keys]) => keys.map((key): [string, string] => [key, reason]));

/** How much of a run there is to judge. */
export interface Standing {
  closed: boolean;
  /** It may be one turn of a conversation, and so cannot show that something is absent. */
  fragment: boolean;
  /** It had no room for some of its spans. */
  full: boolean;
  ends: TurnEnds;
}

const MAX_SHARED = 1000;
const shared = new Map<string, Checks>();

/** Most runs of a service have the same checks, and share one copy. */
function sharedChecks(checks: Checks): Checks {
  const key = JSON.stringify(checks);
  if (shared.size >= MAX_SHARED) shared.clear();
  return shared.get(key) ?? shared.set(key, checks).get(key)!;
}

/** A model call asked for tools that it did not name, or for too many to be read, and no span of theirs came. */
function hiddenCalls({ records }: Cursor): Reason | undefined {
  if (records.some(({ moreCalls }, i) => moreCalls && records[i + 1]?.kind !== 'tool')) return 'too_long';
  const request = records.find(
    ({ kind, actions }, i) => kind === 'model' && actions.length === 0 && records[i + 1]?.kind === 'model',
  );
  return request && (lossIn(request) ?? 'spans_missing');
}

const readsCalls = ({ needs }: Detector): boolean => needs.includes('arguments') || needs.includes('results');

/** Where only a part of a run is sealed under a missing key, the rest can look complete. */
const lockedOut = ({ records }: Cursor): Reason | undefined => (anyLocked(records) ? 'no_content' : undefined);

/** With `unreported`, the run shows something that no span has carried, and that closing it would tell. */
export function checksOf(
  rules: RunRules,
  alarm: Pick<AlarmPolicy, 'occurrences' | 'isNew'>,
  { closed, fragment, full, ends: turnEnds }: Standing,
): { checks: Checks; unreported: boolean } {
  const cursors = [...rules.cursors.values()].filter((cursor) => cursor.seekEnd().length > 0);
  const reasons = new Map<string, Reason | undefined>();
  const note = (key: string, reason: Reason | undefined): void =>
    void reasons.set(key, reasons.get(key) ?? reason ?? (full ? 'too_long' : undefined));
  let unreported = false;
  const waits = (key: string): void => {
    unreported = true;
    note(key, closed ? 'spans_missing' : 'still_open');
  };
  const locked = cursors.map(lockedOut);
  const hidden = cursors.map((cursor, i) => locked[i] ?? hiddenCalls(cursor));
  // It is judged as if nothing more were to come.
  const ends = turnEnds.for(cursors, 'run');
  for (const [i, cursor] of cursors.entries()) {
    const state = cursor.total();
    for (const { detector, step } of findingsOf(state, ends[i]))
      if (alarm.isNew(detector.name, step)) waits(detector.name);
    for (const detector of detectorsOf(state)) {
      const unseen = readsCalls(detector) ? hidden[i] : detector.needs.includes('messages') ? locked[i] : undefined;
      note(detector.name, whyUnjudged(state, detector, ends[i]!) ?? unseen);
    }
  }
  const latest = cursors.find(hasRules)?.seekEnd().at(-1);
  if (latest) {
    const { breaches, doubts } = rules.judge(fragment ? 'conversation' : 'turn', latest);
    for (const { rule, step, once } of breaches) {
      const key = keyOf({ name: 'rule', rule });
      if (alarm.isNew(key, step, once)) waits(key);
    }
    for (const { rule, reason } of doubts) {
      const key = keyOf({ name: 'rule', rule });
      if (reason === 'still_open') waits(key);
      else note(key, reason);
    }
    const limits = cursors.flatMap(({ config }) => config.rules.flatMap(({ name, step }) => (step ? [] : name)));
    for (const rule of ruleNames(...cursors.map(({ config }) => config)))
      note(keyOf({ name: 'rule', rule }), limits.includes(rule) ? undefined : hidden.find(Boolean));
  }
  for (const { name } of DETECTORS) if (!reasons.has(name)) reasons.set(name, 'switched_off');
  for (const found of alarm.occurrences) reasons.set(keyOf(found), undefined);
  const checks: Checks = {};
  for (const [key, reason = 'judged' as const] of reasons) {
    checks[reason] ??= [];
    checks[reason].push(key);
  }
  return { checks: sharedChecks(checks), unreported };
}
