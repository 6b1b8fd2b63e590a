import { marking, nameFor } from '../../archive/deletions.js';
import { setting } from '../../archive/state.js';
import { FEEDBACK, feedbackKeys } from '../../archive/triage.js';
import type { Deletion, Selection } from '../../database/retention.js';
import { labelId } from '../../files/labels.js';
import type { OperationHost } from '../api/operation.js';
import { withoutRuns } from '../notify/messages.js';

/** The keys under which a conversation's traces were runs of their own, until its id came. */
const fragmentsOf = ({ service, environment, ids }: Deletion['parts'][number], shared: readonly string[]): string[] =>
  ids.filter((id) => !shared.includes(id)).map((id) => JSON.stringify([service, environment ?? '', 'trace', id]));

/** Once it resolves, no answer has the runs. The marks that it writes see the rest through, after a crash too. */
export async function deleteRuns(host: OperationHost, selection: Selection): Promise<{ deleted: number }> {
  const { state } = host;
  const { parts, shared, histories } = await host.view().ask('toDelete', selection);
  const keys = new Set(parts.map(({ key }) => key));
  const fragments = parts.flatMap((part) => fragmentsOf(part, shared)).filter((key) => !keys.has(key));
  // The archive may have runs that the database no longer does.
  const narrowed = (selection.service ?? selection.environment ?? selection.services) !== undefined;
  const [id, users] = narrowed ? [] : 'id' in selection ? [labelId(selection.id)] : [undefined, selection.users];
  const ids = [...new Set([...parts.flatMap((part) => part.ids), ...(id === undefined ? [] : [id])])];
  const labels = ids.filter((each) => !shared.includes(each));
  const names = new Set([
    ...keys,
    ...fragments,
    ...labels.map((each) => nameFor('label', each)),
    ...parts.map((part) => nameFor('example', part.id)),
    ...(id !== undefined && parts.length === 0 ? [nameFor('id', id)] : []),
    ...(users ?? []).map((user) => nameFor('user', user)),
  ]);
  const now = Date.now();
  const updates = [
    ...histories,
    ...Array.from(names, (name) => marking(name, now)),
    ...parts.flatMap(feedbackKeys).flatMap((key) => (state.get(FEEDBACK, key) ? [setting(FEEDBACK, key, null)] : [])),
    ...withoutRuns(state, new Set([...labels, ...parts.map((part) => part.id)])),
  ];
  await host.erase({ updates, labels, parts: [...parts, ...fragments.map((key) => ({ key, since: 0 }))] });
  return { deleted: keys.size };
}
