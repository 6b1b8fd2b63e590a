import { InputError } from '../config/input-error.js';
import { readBatches } from '../files/read.js';
import { listSources } from '../files/sources.js';
import type { Batch } from '../otlp/span.js';
import { Census } from './census.js';
import { counted, status, warn } from './terminal.js';

/** The spans of the files on the command line, with progress on a terminal. */
export class Input implements AsyncIterable<Batch> {
  spans = 0;
  readonly census = new Census();

  constructor(private readonly paths: string[]) {
    if (paths.length === 0 && process.stdin.isTTY)
      throw new InputError('name a file or folder of spans, or pipe them in');
  }

  /** What to tell a user whose spans gave no step. */
  get noSteps(): string {
    const advice = '"agent-fsm inspect" shows how each span was read, and the "dialects" setting can map your own';
    return this.spans === 0
      ? 'the input holds no spans'
      : `no agent steps in ${counted(this.spans, 'span')}. It saw:\n${this.census}\n${advice}`;
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<Batch> {
    const sources = await listSources(this.paths.length ? this.paths : ['-']);
    const total = sources.reduce((sum, { size }) => sum + size, 0);
    let read = 0;
    let shown = 0;
    const progress = (bytes: number): void => {
      read += bytes;
      if (Date.now() - shown < 200) return;
      shown = Date.now();
      const share = read <= total ? ` (${Math.floor((100 * read) / total)}%)` : '';
      status(`reading: ${Math.round(read / 1e6)} MB${share}, ${counted(this.spans, 'span')}`);
    };
    for await (const batch of readBatches(sources, { progress, warn })) {
      this.spans += batch.spans.length;
      this.census.add(batch.spans);
      yield batch;
    }
    status('');
  }
}
