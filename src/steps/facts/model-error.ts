import { nameOf } from '../content/values.js';
import type { Fact } from '../fact.js';
import { errorOf, exceptionTypeOf } from '../failures/failure.js';
import { causeIn, wasStopped } from '../failures/outcome.js';
import { withoutNoise } from '../hashing/noise.js';

/** Why a model call failed: a hash of its error without numbers, whether trying again is right, and whether somebody stopped it. */
export const modelError: Fact<{ hash?: number; transient: boolean; stopped?: boolean }> = {
  tag: 19,
  content: false,
  // An error may quote the prompt.
  clear: (error) => (error.hash === undefined ? error : { ...error, hash: undefined }),
  model({ record, span, digester }) {
    if (!record.failed) return undefined;
    const error = `${nameOf(span.attributes, 'error.type') ?? ''} ${errorOf(span) ?? ''}`.slice(0, 1000);
    // An error about the prompt's length names a length that grows.
    const hash = digester.hash(withoutNoise(error, true).replace(/\d{4,}/g, '#'));
    return {
      hash,
      transient: causeIn(error) === 'transient',
      stopped: wasStopped(`${exceptionTypeOf(span)} ${error}`),
    };
  },
};
