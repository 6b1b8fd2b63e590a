import { OpenTelemetry } from '@ai-sdk/otel';
import * as ai from 'ai';
import { MockLanguageModelV4 } from 'ai/test';
import { runVercel } from './vercel.mjs';

export { scenarios } from './vercel.mjs';

export function run({ content, ...job }) {
  ai.registerTelemetry(new OpenTelemetry());
  const telemetry = { functionId: 'librarian', recordInputs: content, recordOutputs: content };
  return runVercel(ai, MockLanguageModelV4, { telemetry }, job);
}
