import { hashText } from '../learners/random.js';
import type { Episode } from './episodes.js';

export const FOLDS = 5;

/** Deals whole groups into folds of about equal size. */
export function dealFolds(groups: readonly string[], salt = ''): number[] {
  const sizes = new Map<string, number>();
  for (const group of groups) sizes.set(group, (sizes.get(group) ?? 0) + 1);
  const filled = new Array<number>(FOLDS).fill(0);
  const foldOf = new Map<string, number>();
  const order = [...sizes.keys()]
    .map((group) => ({ group, hash: hashText(salt + group) }))
    .sort((a, b) => a.hash - b.hash);
  for (const { group } of order) {
    const fold = filled.indexOf(Math.min(...filled));
    filled[fold]! += sizes.get(group)!;
    foldOf.set(group, fold);
  }
  return groups.map((group) => foldOf.get(group)!);
}

/**
 * The fold of each episode, for the held-out scores behind calibration and the alarm. Runs of one task stay together,
 * or the scores would flatter the model and new tasks would break the budget. The task is the attribute that the user
 * named, else the run's opening. One shared by a tenth of all runs names no task.
 */
export function trainingFolds(episodes: readonly Episode[]): number[] {
  const tasks = episodes.map(({ run, opening }) => run.group ?? (opening === undefined ? run.key : String(opening)));
  const sizes = new Map<string, number>();
  for (const task of tasks) sizes.set(task, (sizes.get(task) ?? 0) + 1);
  return dealFolds(tasks.map((task, i) => (sizes.get(task)! > episodes.length / 10 ? episodes[i]!.run.key : task)));
}

/** What `build` makes of the items outside each fold. */
export function forEachFold<Item, Result>(
  items: readonly Item[],
  folds: readonly number[],
  build: (others: Item[]) => Result,
): Result[] {
  return Array.from({ length: FOLDS }, (_, fold) => {
    const others = items.filter((_, i) => folds[i] !== fold);
    return build(others.length ? others : [...items]);
  });
}
