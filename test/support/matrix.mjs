// The framework matrix: what each finding and rule says of the same scenarios, as six real frameworks recorded them.
// test/matrix.test.ts holds the product to this table, and docs/reference/frameworks.md is made from it.
import { readFileSync } from 'node:fs';
import { brotliDecompressSync } from 'node:zlib';

export const FRAMEWORKS = {
  'openai-agents': 'OpenAI Agents',
  langgraph: 'LangGraph',
  'pydantic-ai': 'Pydantic AI',
  adk: 'ADK',
  vercel: 'AI SDK',
  anthropic: 'Anthropic SDK',
};

/** Each scenario's OTLP request, by its name. */
export function captured(framework, content = true) {
  const file = `test/fixtures/matrix/spans/${framework}${content ? '' : '.content-off'}.jsonl.br`;
  const lines = brotliDecompressSync(readFileSync(file)).toString().trim().split('\n');
  return Object.fromEntries(lines.map((line) => JSON.parse(line)).map(({ scenario, request }) => [scenario, request]));
}
