import { flatText, keysMatching } from '../content/values.js';
import type { Fact } from '../fact.js';

const outputKeys = keysMatching(/^(?:gen_ai\.output\.messages|output\.value|ai\.response\.text|final_result)$/);
const TAG = /think|thought|reasoning|scratchpad|monologue|analysis/i;

/** An agent's span states its output, and that has no trace of reasoning. So the application took out any that the model wrote. */
export const cleanOutput: Fact<true> = {
  tag: 57,
  content: true,
  span({ record, span: { attributes } }) {
    if (record.kind !== 'agent') return undefined;
    const outputs = outputKeys(attributes).map((key) => flatText(attributes.get(key)));
    return (outputs.length > 0 && outputs.every((text) => /\w/.test(text) && !TAG.test(text))) || undefined;
  },
};
