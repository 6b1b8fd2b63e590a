// The stall and regression detector of Tayebati et al.'s self-healing harness.
const STALL = { scores: 10, gain: 0.02, peakBelow: 0.5 };
const REGRESSION = 0.15;
const MAX_EVALUATIONS = 16;
/** 0.65 − 0.5 is a little more than 0.15 in binary. */
const ROUNDING = 1e-9;

interface Series {
  peak: number;
  last: number;
  /** The score at the last real gain, and how many have come since. */
  mark: number;
  flat: number;
}

/** Follows a run's evaluation scores, each evaluation by itself. */
export class Progress {
  private readonly series = new Map<string, Series>();

  get stall(): boolean {
    return [...this.series.values()].some(({ flat, peak }) => flat >= STALL.scores && peak < STALL.peakBelow);
  }

  get regression(): boolean {
    return [...this.series.values()].some(({ peak, last }) => peak - last > REGRESSION + ROUNDING);
  }

  add(name: string, score: number): void {
    const before = this.series.get(name);
    if (!before && this.series.size >= MAX_EVALUATIONS) return;
    const gained = !before || score - before.mark >= STALL.gain - ROUNDING;
    this.series.set(name, {
      peak: Math.max(before?.peak ?? score, score),
      last: score,
      mark: gained ? score : before.mark,
      flat: gained ? 0 : before.flat + 1,
    });
  }
}
