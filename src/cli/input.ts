import { InputError } from '../config/input-error.js';
import { readBatches, readLogsAhead } from '../files/read.js';
import { listSources, type Source } from '../files/sources.js';
import type { Batch, LogEvent } from '../otlp/span.js';
import { NameCounts } from './name-counts.js';
import { counted, status, warn } from './terminal.js';

export const unmatchedLabels = (path: string | undefined): InputError =>
  new InputError(`${path}: none of its labels matches a run; an id is a trace id or a conversation id`);

/** The spans of the files on the command line, with progress on a terminal. */
export class Input implements AsyncIterable<Batch> {
  spans = 0;
  private logs = 0;
  private listed: Promise<Source[]> | undefined;
  private readonly names = new NameCounts();

  constructor(
    private readonly paths: string[],
    private readonly onWarning: (message: string) => void = warn,
  ) {
    if (paths.length === 0 && process.stdin.isTTY)
      throw new InputError('name a file or folder of spans, or pipe them in');
  }

  /** What to tell a user whose spans gave no step. */
  get noSteps(): string {
    const advice = '"agent-fsm inspect" shows how each span was read, and the "dialects" setting can map your own';
    return this.spans === 0
      ? `the input holds no spans${this.logs > 0 ? ', only log records; name the file of their spans too' : ', and no session in which a model was called'}`
      : `no agent steps in ${counted(this.spans, 'span')}. It saw:\n${this.names}\n${advice}`;
  }

  /** The log events of the files, ahead of their spans. They come again in their place. */
  async *logsAhead(): AsyncGenerator<readonly LogEvent[]> {
    yield* readLogsAhead(await this.sources());
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<Batch> {
    const sources = await this.sources();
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
    for await (const batch of readBatches(sources, { progress, warn: this.onWarning })) {
      this.spans += batch.spans.length;
      this.logs += batch.logs?.length ?? 0;
      this.names.add(batch.spans);
      yield batch;
    }
    status('');
  }

  private sources(): Promise<Source[]> {
    this.listed ??= listSources(this.paths.length ? this.paths : ['-']);
    return this.listed;
  }
}
