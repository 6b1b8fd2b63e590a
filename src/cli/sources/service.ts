import { causeOf } from '../../config/input-error.js';
import type { Conversation } from '../../conversation/schema.js';
import type { CoverageList, ReleaseList } from '../../insights/answers.js';
import { connect, queryOf, Unreachable } from '../client.js';
import type { RunId, RunSource, SourceOptions } from './source.js';

const AT_ONCE = 3;
/** Longer than the service takes to fetch a conversation or to say that it is behind. */
const TIMEOUT_SECONDS = 45;

export async function serviceSource(options: SourceOptions): Promise<RunSource> {
  const call = await connect(options, TIMEOUT_SECONDS);
  const about = <Answer>(route: string, { id, service, environment }: RunId): Promise<Answer> =>
    call(`GET /v1/${route}/${encodeURIComponent(id)}?${queryOf({ service, environment })}`);
  const conversation = (id: RunId): Promise<Conversation | string> =>
    about<Conversation>('conversation', id).catch((error: unknown) => {
      if (error instanceof Unreachable) throw error;
      return causeOf(error);
    });
  return {
    problems: (filter) => call(`GET /v1/problems?${queryOf(filter)}`),
    search: (search) => call(`GET /v1/runs?${queryOf(search)}`),
    run: (id) => about('steps', id),
    async conversations(ids) {
      const all: (Conversation | string)[] = [];
      for (let at = 0; at < ids.length; at += AT_ONCE)
        all.push(...(await Promise.all(ids.slice(at, at + AT_ONCE).map(conversation))));
      return all;
    },
    releases: async () => (await call<ReleaseList>('GET /v1/releases')).releases,
    async instrumentations() {
      const { services } = await call<CoverageList>('GET /v1/coverage');
      return (name) => services.find(({ service }) => service === name)?.instrumentations;
    },
  };
}
