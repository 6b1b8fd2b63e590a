import { type Examples, priorLogit, sigmoid, sum } from './data.js';

export interface Linear {
  bias: number;
  weights: number[];
}

function dot(a: Float64Array, b: Float64Array): number {
  let total = 0;
  for (let i = 0; i < a.length; i++) total += a[i]! * b[i]!;
  return total;
}

function addScaled(target: Float64Array, scale: number, other: Float64Array): void {
  for (let i = 0; i < target.length; i++) target[i]! += scale * other[i]!;
}

/** The log-loss over standardised features, so that one penalty suits them all. The bias is the last coefficient. */
class Loss {
  readonly size: number;
  private readonly means: number[] = [];
  private readonly scales: number[] = [];
  private readonly logits: Float64Array;

  constructor(private readonly data: Examples) {
    const { columns, weights } = data;
    const total = sum(weights);
    for (const column of columns) {
      let [first, second] = [0, 0];
      for (let i = 0; i < column.length; i++) first += weights[i]! * column[i]!;
      for (let i = 0; i < column.length; i++) second += weights[i]! * (column[i]! - first / total) ** 2;
      this.means.push(first / total);
      this.scales.push(second / total > 1e-10 ? Math.sqrt(total / second) : 0);
    }
    this.size = columns.length + 1;
    this.logits = new Float64Array(weights.length);
  }

  start(): Float64Array {
    return new Float64Array(this.size).fill(priorLogit(this.data), -1);
  }

  toLinear(coefficients: Float64Array): Linear {
    const weights = this.scales.map((scale, j) => scale * coefficients[j]!);
    return { bias: coefficients.at(-1)! - sum(weights.map((weight, j) => weight * this.means[j]!)), weights };
  }

  /** Returns the loss, and writes its gradient. */
  evaluate(coefficients: Float64Array, gradient: Float64Array): number {
    const { columns, labels, weights } = this.data;
    const linear = this.toLinear(coefficients);
    const values = this.logits.fill(linear.bias);
    columns.forEach((column, j) => {
      const weight = linear.weights[j]!;
      if (weight !== 0) for (let i = 0; i < values.length; i++) values[i]! += weight * column[i]!;
    });
    let [loss, residuals] = [0, 0];
    for (let i = 0; i < values.length; i++) {
      const logit = values[i]!;
      loss += weights[i]! * (Math.max(logit, 0) + Math.log1p(Math.exp(-Math.abs(logit))) - labels[i]! * logit);
      values[i] = weights[i]! * (sigmoid(logit) - labels[i]!);
      residuals += values[i]!;
    }
    columns.forEach((column, j) => {
      let total = 0;
      for (let i = 0; i < values.length; i++) total += values[i]! * column[i]!;
      gradient[j] = this.scales[j]! * (total - this.means[j]! * residuals);
    });
    gradient[columns.length] = residuals;
    return loss;
  }
}

/** The L-BFGS direction, by Nocedal's two loops over the recent changes in position and gradient. */
function direction(gradient: Float64Array, history: [Float64Array, Float64Array][]): Float64Array {
  const result = gradient.map((value) => -value);
  const shares = history.toReversed().map(([moved, turned]) => {
    const share = dot(moved, result) / dot(moved, turned);
    addScaled(result, -share, turned);
    return share;
  });
  const [moved, turned] = history.at(-1) ?? [];
  const scale =
    moved && turned ? dot(moved, turned) / dot(turned, turned) : 1 / (1 + Math.sqrt(dot(gradient, gradient)));
  const scaled = result.map((value) => scale * value);
  for (const [moved, turned] of history)
    addScaled(scaled, shares.pop()! - dot(turned, scaled) / dot(moved, turned), moved);
  return scaled;
}

/** Logistic regression that minimises the weighted log-loss + penalty·‖w‖²/2. */
export function fitRidge(data: Examples, penalty: number): Linear {
  const loss = new Loss(data);
  const evaluate = (at: Float64Array): { at: Float64Array; value: number; gradient: Float64Array } => {
    const gradient = new Float64Array(loss.size);
    const penalised = at.with(-1, 0);
    const value = loss.evaluate(at, gradient) + (penalty * dot(penalised, penalised)) / 2;
    addScaled(gradient, penalty, penalised);
    return { at, value, gradient };
  };
  const history: [Float64Array, Float64Array][] = [];
  let now = evaluate(loss.start());
  for (let round = 0; round < 200; round++) {
    const { at, value, gradient } = now;
    const towards = direction(gradient, history.slice(-10));
    for (let step = 1; step > 1e-8; step /= 2) {
      now = evaluate(at.map((each, j) => each + step * towards[j]!));
      if (now.value <= value + 1e-4 * step * dot(gradient, towards)) break;
    }
    if (!(value - now.value > 1e-7 * value)) break;
    history.push([now.at.map((each, j) => each - at[j]!), now.gradient.map((each, j) => each - gradient[j]!)]);
  }
  return loss.toLinear(now.at);
}

/** Logistic regression that minimises the weighted log-loss + penalty·‖w‖₁, by FISTA (Beck and Teboulle). */
export function fitLasso(data: Examples, penalty: number): Linear {
  const loss = new Loss(data);
  const [gradient, unused] = [new Float64Array(loss.size), new Float64Array(loss.size)];
  let step = 4 / sum(data.weights);
  let best = loss.start();
  let ahead = best;
  for (let round = 1; round <= 300; round++) {
    const value = loss.evaluate(ahead, gradient);
    const from = ahead;
    let next = best;
    for (; step > 1e-12; step /= 2) {
      next = from.map((each, j) => {
        const moved = each - step * gradient[j]!;
        return j === loss.size - 1 ? moved : Math.sign(moved) * Math.max(0, Math.abs(moved) - step * penalty);
      });
      const change = next.map((each, j) => each - from[j]!);
      if (loss.evaluate(next, unused) <= value + dot(gradient, change) + dot(change, change) / (2 * step) + 1e-9) break;
    }
    const last = best;
    ahead = next.map((each, j) => each + ((round - 1) / (round + 2)) * (each - last[j]!));
    best = next;
    if (next.every((each, j) => Math.abs(each - last[j]!) < 1e-5)) break;
  }
  return loss.toLinear(best);
}
