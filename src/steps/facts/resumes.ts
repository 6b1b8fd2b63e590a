import { TRANSCRIPT } from '../../otlp/transcript-keys.js';
import { keysMatching } from '../content/values.js';
import type { Fact } from '../fact.js';

const requestKeys = keysMatching(/invocation_parameters$|previous_response_id$/);
const EARLIER_RESPONSE = /^resp_|previous_response_id"?: ?"resp_/;

/** A model call goes on from a response that its provider keeps, or from a log that was not read, so its span does not hold its history. */
export const resumes: Fact<true> = {
  tag: 45,
  content: true,
  model: ({ span: { attributes } }) =>
    attributes.get(TRANSCRIPT.resumes) === true ||
    requestKeys(attributes).some((key) => EARLIER_RESPONSE.test(String(attributes.get(key)))) ||
    undefined,
};
