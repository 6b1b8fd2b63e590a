/** One change to the stored state. Replaying them in order rebuilds it, without reading a log. */
export interface Change {
  run: string;
  /** When the run first and last saw a span, in milliseconds. */
  since?: number | undefined;
  at: number;
  /** The version of the models that the run began with. */
  model?: string | undefined;
  closed?: true | undefined;
  ended?: true | undefined;
  reported?: true | undefined;
  /** Its spans. With none, the run is forgotten. */
  size: number;
  /** The traces that it has taken spans of since the last change. */
  traces?: string[] | undefined;
  /** The next piece of its log, and where that begins. From 0, what was stored before no longer counts. */
  from: number;
  log: string;
}

export const forgetting = (run: string): Change => ({ run, at: 0, size: 0, from: 0, log: '' });
