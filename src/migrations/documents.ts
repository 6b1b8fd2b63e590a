// Version 1 of the formats releases, triage and notifications: three JSON files beside the models, on disk or in a topic.
import { z } from 'zod';
import { deploymentKey, RELEASES, releaseSchema, withoutEarlyClaims } from '../archive/registry-releases.js';
import type { RegistryStore } from '../archive/registry-store.js';
import { type State, setting, type Update } from '../archive/state.js';
import { FEEDBACK, feedbackKey, feedbackSchema, fingerprintSchema, problemKey, TRIAGE } from '../archive/triage.js';
import { groupBy } from '../ml/collections.js';
import { object } from '../otlp/json-document.js';
import { parseLine } from '../store/checksum.js';
import type { OnDamage } from '../store/damage.js';

const listOf = <Item extends z.ZodType>(item: Item) => z.array(item).default([]);
const notice = z.looseObject({ key: z.string(), labels: z.looseObject({}), json: z.looseObject({ key: z.string() }) });

/** Each gives the same content as records of the state. */
const DOCUMENTS: Record<string, z.ZodType<Update[]>> = {
  releases: z
    .object({ releases: listOf(releaseSchema.transform(withoutEarlyClaims)) })
    .transform(({ releases }) =>
      [...groupBy(releases, deploymentKey)].map(([key, own]) => setting(RELEASES, key, own)),
    ),
  triage: z
    .object({
      problems: listOf(
        fingerprintSchema.extend({ mutedUntil: z.number().optional(), resolvedAt: z.number().optional() }),
      ),
      alarms: listOf(z.object({ service: z.string(), id: z.string(), feedback: feedbackSchema })),
    })
    .transform(({ problems, alarms }) => [
      ...problems.map(({ mutedUntil, resolvedAt, ...problem }) =>
        setting(TRIAGE, problemKey(problem), { mutedUntil, resolvedAt }),
      ),
      ...alarms.map(({ feedback, ...run }) => setting(FEEDBACK, feedbackKey(run), { feedback, at: Date.now() })),
    ]),
  notifications: z
    .object({
      waiting: listOf(z.object({ to: z.string(), notice, stage: z.string(), since: z.number() })),
      told: listOf(z.object({ key: z.string(), at: z.number(), goingOn: z.boolean(), notice: notice.optional() })),
    })
    .transform(({ waiting, told }) => [
      ...waiting.map((each): Update => ['message', `${each.to} ${each.stage} ${each.notice.json.key}`, each]),
      ...told.map(({ key, ...sent }): Update => ['sent', key, sent]),
    ]),
};

export const documentsIn = (store: RegistryStore): string[] =>
  Object.keys(DOCUMENTS).filter((name) => store.names().includes(`${name}.json`));

function read(store: RegistryStore, name: string): Update[] | undefined {
  try {
    const content = object(parseLine(store.read(`${name}.json`) ?? ''));
    return content.format === `agent-fsm-${name}` && content.version === 1
      ? DOCUMENTS[name]!.parse(content)
      : undefined;
  } catch {
    return undefined;
  }
}

/** What the files hold and the state lacks. */
export const recordsIn = (store: RegistryStore, state: State): Update[] =>
  documentsIn(store)
    .flatMap((name) => read(store, name) ?? [])
    .filter(([name, key]) => !state.all({ name }).has(key));

/**
 * Moves the files into the state. They are removed only once `secure` has made that safe, so it can be interrupted, and
 * on a full disk they stay for the next start. One that cannot be read is set aside.
 */
export function migrateDocuments(
  store: RegistryStore,
  state: State,
  onDamage: OnDamage,
  secure = (): void => {},
): void {
  const names = documentsIn(store);
  if (names.length === 0) return;
  try {
    state.note(recordsIn(store, state));
    secure();
  } catch {
    return;
  }
  for (const name of names) {
    const file = `${name}.json`;
    if (read(store, name)) store.remove(file);
    else {
      onDamage({ store: 'models', file: store.placeOf(file), cause: 'it is corrupt, and is set aside', count: 1 });
      store.rename(file, `${file}.damaged-${Date.now()}`);
    }
  }
}
