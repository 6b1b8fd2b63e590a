/** Examples for a classifier. */
export interface Examples {
  /** The values of each feature. */
  columns: Float32Array[];
  /** 1 for a failure, 0 for a success. */
  labels: Uint8Array;
  /** An example of weight 0 is left out. */
  weights: Float64Array;
}

export const sigmoid = (logit: number): number => 1 / (1 + Math.exp(-logit));

export function sum(values: Iterable<number>): number {
  let total = 0;
  for (const value of values) total += value;
  return total;
}

export const mean = (values: readonly number[]): number => sum(values) / values.length;

/** The weighted log-odds of a failure. */
export function priorLogit({ labels, weights }: Examples): number {
  const failures = sum(weights.map((weight, i) => weight * labels[i]!));
  return Math.log((failures + 1e-9) / (sum(weights) - failures + 1e-9));
}

/** Seven digits are all that a feature has, and they halve the size of a model file. */
export const rounded = (value: number): number => Number(value.toPrecision(7));

/** A list of doubles from the start, so that V8 never has to convert it. A typed array would take longer to make. */
export function zeros(length: number): number[] {
  const list = new Array<number>(length).fill(0.5);
  for (let i = 0; i < length; i++) list[i] = 0;
  return list;
}

export function copyInto(target: number[], source: readonly number[]): void {
  for (let i = 0; i < source.length; i++) target[i] = source[i]!;
}
