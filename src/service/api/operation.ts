import { z } from 'zod';
import type { Erasure } from '../../archive/deletions.js';
import type { Registry } from '../../archive/registry.js';
import type { State } from '../../archive/state.js';
import { InputError } from '../../config/input-error.js';
import { keyedId } from '../../config/keyring.js';
import type { Config } from '../../config/schema.js';
import type { Hashed } from '../../database/scope.js';
import type { RunStatus } from '../../engine/runs/status.js';
import type { LabelChanges } from '../../files/labels.js';
import type { Decision } from '../../insights/answers.js';
import type { Filter, Within } from '../../insights/runs/filter.js';
import type { Access } from '../../insights/runs/views.js';
import { object } from '../../otlp/json-document.js';
import type { View } from '../database/view.js';
import { HttpError } from '../http-error.js';
import type { CoverageReport } from '../telemetry/coverage.js';
import { FULL_ACCESS, requireService } from './access.js';
import { checked } from './checked.js';

export interface Call {
  /** What the `*` of the path stood for. */
  name: string;
  /** What follows the `?`. */
  query: string;
  body: string;
  /** Without it, the caller may do everything. */
  access?: Access | undefined;
}

/** What operations act on: a running service, or a data directory alone. */
export interface OperationHost {
  config: Config;
  registry: Registry;
  state: State;
  addLabels(labels: LabelChanges): unknown;
  modelsChanged(): void;
  rebuild(force: boolean): Promise<Decision>;
  coverage(): Promise<CoverageReport>;
  findRun(id: string, within: Within): RunStatus | undefined | Promise<RunStatus | undefined>;
  view(): View;
  /** Does the backend's part of a deletion, once its marks are in the state. */
  erase(erasure: Erasure): unknown;
}

/** The same for one caller, whose answers must keep to the services of their `access`. */
export type CallerHost = OperationHost & { access: Access };

/** What the OpenAPI description says of a route. */
export interface RouteSchema {
  about: string;
  /** A POST's body, or else the query. */
  input?: z.ZodType;
  answer: z.ZodType;
}

export interface Operation extends RouteSchema {
  /** On Kafka, a worker catches up before it reads the registry or the state, and asks the leader to write them. */
  models: 'read' | 'write' | 'unused';
  /** It acts on every service, so a token for only some is refused. */
  allServices?: true;
  /** Gives the answer, as JSON. */
  run(host: OperationHost, call: Call): unknown;
}

export function jsonBody(body: string): unknown {
  try {
    return JSON.parse(body);
  } catch {
    // The parser's own message would quote the body.
    throw new InputError('the body is not valid JSON');
  }
}

/** A user's id is stored only as a hash, under whichever key was in use at the time. */
export const hashesOf = ({ keyring }: Config, user: string): string[] => keyring.map((key) => keyedId([key], user));

/** A query, kept to the services that the caller may see. */
export const seen = <Query extends object>({ access }: CallerHost, query: Query): Query & Pick<Within, 'services'> => ({
  ...query,
  services: access.services,
});

export const hashed = <Query extends Filter>(host: CallerHost, { user, ...query }: Query): Hashed<Query> => ({
  ...seen(host, query),
  users: user === undefined ? undefined : hashesOf(host.config, user),
});

export const stored = z.object({ stored: z.literal(true) });

export function notKept(): never {
  throw new HttpError(404, 'no run that is kept has this trace or conversation id');
}

/** Declares an operation whose input is checked by its schema, and whose answer must have its schema's type. */
const declaring =
  (read: (call: Call) => unknown) =>
  <Answer extends z.ZodType, Input extends z.ZodType = z.ZodUnknown>(
    described: Pick<Operation, 'about' | 'models' | 'allServices'> & { input?: Input; answer: Answer },
    run: (host: CallerHost, input: z.output<Input>, name: string) => z.input<Answer> | Promise<z.input<Answer>>,
  ): Operation => ({
    ...described,
    run(host, { access = FULL_ACCESS, ...call }) {
      const input = checked(described.input ?? z.unknown(), read(call));
      const { service } = object(input);
      if (described.input && typeof service === 'string') requireService(access, service);
      return run({ ...host, access }, input as z.output<Input>, call.name);
    },
  });

export const get = declaring(({ query }) => Object.fromEntries(new URLSearchParams(query)));
export const post = declaring(({ body }) => jsonBody(body || '{}'));
