import { InputError } from '../../config/input-error.js';
import type { Conversation } from '../../conversation/schema.js';
import type { ReleaseList } from '../../insights/answers.js';
import type { ProblemList } from '../../insights/problems/schema.js';
import type { Filter } from '../../insights/runs/filter.js';
import type { RunSearch, RunView, Search } from '../../insights/runs/views.js';
import type { Options } from '../options.js';

export type SourceOptions = Options & { url?: string };

export interface RunId {
  id: string;
  service?: string | undefined;
  /** An empty string says that it has none. */
  environment?: string | undefined;
}

export type ComparedRelease = Pick<
  ReleaseList['releases'][number],
  'service' | 'environment' | 'version' | 'llm' | 'baseline' | 'verdict' | 'changes' | 'runs' | 'detectable'
> & { status?: string };

/** Runs to ask about: those of some files, or of a running service. Each method throws an InputError that says why it cannot answer. */
export interface RunSource {
  problems(filter: Filter): Promise<ProblemList>;
  search(search: Search): Promise<RunSearch>;
  run(id: RunId): Promise<RunView>;
  /** For each run, its conversation or why there is none. */
  conversations(ids: readonly RunId[]): Promise<(Conversation | string)[]>;
  /** Newest first. */
  releases(): Promise<ComparedRelease[]>;
  /** Gives the libraries that recorded each service's calls, as far as they are known. */
  instrumentations(): Promise<(service: string) => readonly string[] | undefined>;
}

/** What only files can use would be passed over in silence. */
export function requireOneSource(paths: readonly string[], { url, model, labels }: SourceOptions): void {
  const unused = paths.length > 0 ? 'files' : model !== undefined ? '--model' : labels !== undefined && '--labels';
  if (url !== undefined && unused)
    throw new InputError(`--url asks a running service, so it cannot take ${unused} too`);
}
