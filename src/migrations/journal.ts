// Version 1 of the journal held records as JSON, and version 2 held untagged logs.
import type { Config } from '../config/schema.js';
import type { Change } from '../engine/change.js';
import { changeOf, Run } from '../engine/runs/run.js';
import type { Annotations } from '../signals/attributes.js';
import type { OnDamage } from '../store/damage.js';
import { decoded, isChange, Journal } from '../store/journal.js';
import type { Segment } from '../store/segments.js';
import { outdatedIn } from './segments.js';
import { entryOf, fromJson, migrateChanges } from './untagged.js';

interface ChangeV1 extends Pick<Change, 'run' | 'at' | 'model' | 'closed'> {
  reset?: boolean;
  remove?: string[];
  add?: { record: object; verdict: Annotations }[];
}

const isLine = (value: unknown): value is (Change | ChangeV1)[] =>
  Array.isArray(value) && value.every((each) => typeof each?.run === 'string' && (!('log' in each) || isChange(each)));

/** A journal that replays the changes of every version in today's form. */
export class MigratingJournal extends Journal {
  /** The runs of version 1, as far as they have been replayed. */
  private readonly runs = new Map<string, Run>();

  constructor(
    dataDir: string,
    private readonly config: Config,
    onDamage?: OnDamage,
  ) {
    super(dataDir, undefined, onDamage);
    this.lastToPurge = outdatedIn(this.log).at(-1);
  }

  override *replay(): Generator<Change> {
    yield* migrateChanges(super.replay());
    this.runs.clear();
  }

  protected override changesIn(segment: Segment): Change[] {
    const changes = this.log.read(segment, isLine).flat();
    return changes.map((change) => ('log' in change ? decoded(change) : this.fromV1(change)));
  }

  /** Its log is left unsealed, so that the run is stored whole when it next changes. */
  private fromV1({ run: key, at, model, closed, reset, remove = [], add = [] }: ChangeV1): Change {
    const known = reset ? undefined : this.runs.get(key);
    const run = known?.size ? known : new Run(key, undefined, { ...this.config, keyring: [] });
    this.runs.set(key, run);
    run.release(remove);
    const entries = add.map(({ record, verdict }) => entryOf(fromJson(record), verdict));
    for (const entry of entries) run.restore(entry);
    const { from, log } = run.log.takeNew();
    const traces = entries.map(({ record }) => record.trace);
    return { ...changeOf(run, from, log, traces), at, model, closed };
  }
}
