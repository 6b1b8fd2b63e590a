import * as ai from 'ai-6';
import { MockLanguageModelV3 } from 'ai-6/test';
import { runVercel } from './vercel.mjs';

export { scenarios } from './vercel.mjs';

export function run({ content, ...job }) {
  const telemetry = { isEnabled: true, functionId: 'librarian', recordInputs: content, recordOutputs: content };
  return runVercel(ai, MockLanguageModelV3, { experimental_telemetry: telemetry }, job);
}
