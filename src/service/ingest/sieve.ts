import type { Config } from '../../config/schema.js';
import type { Engine } from '../../engine/engine.js';
import { resemblingKey } from '../../insights/coverage/evidence.js';
import type { Sieve } from '../../otlp/proto-skim.js';
import { TRANSCRIPT } from '../../otlp/transcript-keys.js';

const [MAX_SCOPES, LONGEST_SCOPE] = [16, 200];

/** Passes over the spans that neither the engine, the labels nor the coverage would make anything of. */
export function createSieve(engine: Engine, { outcomes, runs }: Config): Sieve {
  const { recorder } = engine;
  const wanted = [outcomes.attribute, runs.attribute, TRANSCRIPT.outcome];
  const known = new WeakMap<readonly string[], Map<string, boolean>>();
  return {
    names: recorder.namePrefixes,
    ignores(keys, scope, resource) {
      if (runs.attribute !== undefined && resource.keys.includes(runs.attribute)) return false;
      const byScope = known.get(keys) ?? known.set(keys, new Map()).get(keys)!;
      let ignored = byScope.get(scope);
      if (ignored === undefined) {
        ignored = recorder.ignores(keys, scope) && !keys.some((key) => wanted.includes(key)) && !resemblingKey(keys);
        if (byScope.size < MAX_SCOPES && scope.length < LONGEST_SCOPE) byScope.set(scope, ignored);
      }
      return ignored;
    },
    follows: (trace) => engine.follows(trace),
  };
}
