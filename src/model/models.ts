import { createHash } from 'node:crypto';
import { byPolicy, byThreshold, type NextSet } from '../automaton/abstention.js';
import { Automaton } from '../automaton/automaton.js';
import type { Identity } from '../config/agents.js';
import type { Config } from '../config/schema.js';
import { TRANSCRIPT } from '../otlp/transcript-keys.js';
import { Predictor, type PredictorData } from '../risk/predictor.js';
import type { Baseline } from '../signals/baseline.js';
import type { Norms } from '../signals/norms.js';
import type { AgentModelData, ModelFile } from './format.js';

export const identityKey = ({ service, environment, agent }: Identity): string =>
  JSON.stringify([service, environment, agent]);

/** For people: `shop/billing (prod)`. */
export const identityName = ({ service, environment, agent }: Identity): string =>
  `${service}${agent ? `/${agent}` : ''}${environment ? ` (${environment})` : ''}`;

/** The identities whose model may serve this one, best first. */
export const fallbacks = ({ service, environment, agent }: Identity): Identity[] => [
  { service, environment, agent },
  { service, agent },
  { service, environment },
  { service },
];

const digest = (value: unknown): string =>
  createHash('sha256').update(JSON.stringify(value)).digest('hex').slice(0, 10);

export const symbolsDigest = (config: Config): string => digest(config.symbols);

/** One agent's model, ready to score. */
export class AgentModel {
  readonly automaton: Automaton;
  readonly nextSet: NextSet | undefined;
  /** What spans are stamped with. */
  readonly label: string;
  readonly key: string;
  private readonly withContent: Predictor | undefined;
  private readonly withoutContent: Predictor | undefined;

  constructor(
    readonly data: AgentModelData,
    version: string,
  ) {
    this.automaton = new Automaton(data.automaton);
    const { setPolicy, setBits } = data;
    this.nextSet = setPolicy ? byPolicy(setPolicy) : setBits === undefined ? undefined : byThreshold(setBits);
    this.label = `${identityName(data)}@${version}`;
    this.key = identityKey(data);
    this.withContent = data.withContent && new Predictor(data.withContent);
    this.withoutContent = data.withoutContent && new Predictor(data.withoutContent);
  }

  /** The predictor for runs like those that it was trained on. */
  get main(): PredictorData | undefined {
    const predictor = this.predictorFor(true);
    return (predictor?.worded ?? predictor)?.data;
  }

  /** A predictor trained without content ignores it, so it can serve either kind of run. */
  predictorFor(content: boolean): Predictor | undefined {
    return (content && this.withContent) || this.withoutContent;
  }

  normsFor(content: boolean): Norms | undefined {
    return this.predictorFor(content)?.data.norms;
  }

  baselineFor(content: boolean): Baseline | undefined {
    return this.predictorFor(content)?.baseline;
  }
}

/** Every agent's model from one file. Its version is a digest of the content. */
export class Models {
  private readonly byIdentity: Map<string, AgentModel>;

  constructor(
    readonly file: ModelFile,
    readonly version: string = digest(file),
  ) {
    this.byIdentity = new Map(file.models.map((data) => [identityKey(data), new AgentModel(data, this.version)]));
  }

  get all(): AgentModel[] {
    return [...this.byIdentity.values()];
  }

  /** Those of some services alone, under the same version. Nothing, if they have none. */
  only(wanted: (service: string) => boolean): Models | undefined {
    const models = this.file.models.filter(({ service }) => wanted(service));
    if (models.length === this.file.models.length) return this;
    return models.length > 0 ? new Models({ ...this.file, models }, this.version) : undefined;
  }

  find(identity: Identity): AgentModel | undefined {
    // Transcripts belong to no service. Their model serves any, and they take the model with the most runs.
    const stranger = identity.service === TRANSCRIPT.service ? this.file.models[0]! : { service: TRANSCRIPT.service };
    for (const candidate of [...fallbacks(identity), stranger]) {
      const model = this.byIdentity.get(identityKey(candidate));
      if (model) return model;
    }
    return undefined;
  }
}
