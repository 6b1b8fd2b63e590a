/** An answer other than success. */
export class Refusal extends Error {
  constructor(
    readonly status: number,
    message: string,
    readonly retryAfter?: string,
  ) {
    super(message);
  }

  /** The statuses that OTLP senders retry. Any other loses the batch. */
  get retryable(): boolean {
    return [429, 502, 503, 504].includes(this.status);
  }
}
