import { frequencies } from '../../ml/collections.js';
import type { Examples } from '../../ml/data.js';

/** Feature vectors gathered for training, each from one episode. */
export class Rows {
  private readonly columns: Float32Array[];
  /** For each row: its episode, and the steps that it had taken. */
  readonly episodes: number[] = [];
  readonly steps: number[] = [];

  constructor(features: number, capacity: number) {
    this.columns = Array.from({ length: features }, () => new Float32Array(capacity));
  }

  add(episode: number, values: Float32Array, steps = 0): void {
    this.steps.push(steps);
    const row = this.episodes.push(episode) - 1;
    for (let j = 0; j < values.length; j++) this.columns[j]![row] = values[j]!;
  }

  varies(feature: number): boolean {
    const column = this.columns[feature]!;
    return this.episodes.some((_, row) => column[row] !== column[0]);
  }

  /** The rows of the episodes that `keep` accepts, with some features. Every episode weighs the same. */
  examples(features: readonly number[], failed: readonly boolean[], keep = (_episode: number) => true): Examples {
    const counts = frequencies(this.episodes);
    return {
      columns: features.map((j) => this.columns[j]!.subarray(0, this.episodes.length)),
      labels: Uint8Array.from(this.episodes, (episode) => Number(failed[episode])),
      weights: Float64Array.from(this.episodes, (episode) => (keep(episode) ? 1 / counts.get(episode)! : 0)),
    };
  }
}
