import { outcomeFor } from '../../src/archive/packed-run.js';
import { temporaryKeyring } from '../../src/config/keyring.js';
import { parseConfig } from '../../src/config/parse.js';
import { Engine } from '../../src/engine/engine.js';
import { JsonBatch } from '../../src/otlp/json-batch.js';
import { collectRuns } from '../../src/training/collect.js';
import { episodesOf } from '../../src/training/episodes.js';
import { groupEpisodes } from '../../src/training/groups.js';
import { Sample } from '../../src/training/sample.js';
import { train } from '../../src/training/train.js';
import { request, spansIn, verdictOf } from './spans.js';

/** The config of a host that stores runs. */
export const storing = (settings = {}) => ({ ...parseConfig(settings), keyring: temporaryKeyring() });

/** An engine that takes JSON spans and gives back their attributes. */
export function startEngine({ settings = {}, models, observer, keyring = [] } = {}) {
  const rethrow = (error) => {
    throw error;
  };
  const engine = new Engine({ ...parseConfig(settings), keyring }, models, { failed: rethrow, ...observer });
  const send = (spans, { now = 0, resource } = {}) => {
    const batch = new JsonBatch(structuredClone(request(spans, resource)));
    return spansIn(JSON.parse(batch.encode(engine.process(batch.spans, now)).toString())).map(verdictOf);
  };
  return { engine, send, sendEach: (spans, options) => spans.flatMap((span) => send([span], options)) };
}

export const scoreEach = (spans, options) => startEngine(options).sendEach(spans);
export const scoreTogether = (spans, options) => startEngine(options).send(spans);

/** The symbol of each step, as the last span to report on it gave it. */
export function symbolsOf(verdicts) {
  const symbols = [];
  for (const { step, activity } of verdicts) if (step) symbols[step - 1] = activity;
  return symbols;
}

export async function learnFrom(requests, settings = {}, labelled = []) {
  const config = parseConfig(settings);
  const labels = new Map(labelled.map(({ id, outcome }) => [id, outcome]));
  const sample = new Sample(config.learn.max_spans);
  for await (const run of collectRuns(
    requests.map((each) => new JsonBatch(each)),
    config,
  ))
    sample.offer({ ...run, outcome: outcomeFor(run, labels) });
  return train(groupEpisodes(episodesOf(sample.runs, config)), config);
}
