import type { Fact } from '../fact.js';
import { keysMatching } from '../values.js';

const requestKeys = keysMatching(/invocation_parameters$|previous_response_id$/);
const EARLIER_RESPONSE = /^resp_|previous_response_id"?: ?"resp_/;

/** A model call goes on from a response that its provider keeps, so its span does not hold its history. */
export const resumes: Fact<true> = {
  tag: 45,
  content: true,
  model: ({ span: { attributes } }) =>
    requestKeys(attributes).some((key) => EARLIER_RESPONSE.test(String(attributes.get(key)))) || undefined,
};
