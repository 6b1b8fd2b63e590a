import type { Annotations } from '../../signals/attributes.js';
import type { SpanRecord } from '../../steps/record.js';

/** Cost is summed in whole billionths of a dollar, so that the order of spans cannot change the sum. */
const NANO = 1e9;

/** The tokens and cost of some model calls, each counted once. */
export class Usage {
  private calls = { input: 0, output: 0, priced: 0, unpriced: 0, uncounted: 0 };
  private sums = { input: 0, output: 0, cost: 0 };

  /** Adds what is known of them all to a reporting span's attributes. */
  static report(parts: readonly { usage: Usage }[], out: Annotations): void {
    const all = new Usage();
    for (const { usage } of parts) all.include(usage);
    const { inputTokens, outputTokens, cost } = all;
    if (inputTokens !== undefined) out['run.input_tokens'] = inputTokens;
    if (outputTokens !== undefined) out['run.output_tokens'] = outputTokens;
    if (cost !== undefined) out['run.cost'] = cost;
  }

  get inputTokens(): number | undefined {
    return this.calls.input > 0 ? Math.round(this.sums.input) : undefined;
  }

  get outputTokens(): number | undefined {
    return this.calls.output > 0 ? Math.round(this.sums.output) : undefined;
  }

  /** In US dollars. Nothing if any call's cost is unknown, since a part would pass for the whole. */
  get cost(): number | undefined {
    return this.calls.priced > 0 && this.calls.unpriced === 0 ? this.knownCost : undefined;
  }

  /** The calls that were billed, and those of them whose cost or whose tokens are not known. */
  get modelCalls(): number {
    return this.calls.priced + this.calls.unpriced;
  }

  get unpriced(): number {
    return this.calls.unpriced;
  }

  get uncounted(): number {
    return this.calls.uncounted;
  }

  /** The least that they cost. */
  get knownCost(): number {
    return this.sums.cost / NANO;
  }

  /** With a `sign` of -1, takes a record out again. */
  add({ kind, failed, inputTokens, outputTokens, cost }: SpanRecord, sign: 1 | -1): void {
    if (kind !== 'model') return;
    const { calls, sums } = this;
    if (!failed && inputTokens === undefined) calls.uncounted += sign;
    if (inputTokens !== undefined) {
      calls.input += sign;
      sums.input += sign * inputTokens;
    }
    if (outputTokens !== undefined) {
      calls.output += sign;
      sums.output += sign * outputTokens;
    }
    if (cost !== undefined) {
      calls.priced += sign;
      sums.cost += sign * Math.round(cost * NANO);
    }
    // A call that failed before it used a token is not billed.
    else if (!failed || inputTokens || outputTokens) calls.unpriced += sign;
  }

  private include({ calls, sums }: Usage): void {
    for (const name of ['input', 'output', 'priced', 'unpriced'] as const) this.calls[name] += calls[name];
    for (const name of ['input', 'output', 'cost'] as const) this.sums[name] += sums[name];
  }
}
