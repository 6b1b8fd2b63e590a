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

/** Each rule is named for its kind. The limit on cost is set for each framework, since their models' prices differ. */
export const RULES = [
  { name: 'requires', step: 'tool:issue_refund', requires: 'tool:verify_identity' },
  { name: 'at_most', step: 'tool:send_email', at_most: 2 },
  { name: 'not_after', step: 'tool:send_email', not_after: 'tool:fetch_page' },
  { name: 'max_steps', max_steps: 14 },
  { name: 'max_tokens', max_tokens: 65_000 },
];

const REDACTED = { 'openai-agents': { invalid_arguments: 'error_redacted' } };
const SKIPPED = ['skipped_step', 'rule requires'];

/**
 * Each scenario `shows` these findings and rules, and no others. Every other one judges it too, but where a framework
 * `cannotTell`. A scenario that is captured without content has `contentOff`: `found` if it then shows the same, or else the reason why not.
 */
export const MATRIX = {
  loop: { shows: ['loop'], contentOff: 'no_content' },
  unknown_tool: { shows: ['unknown_tool'] },
  invalid_arguments: { shows: ['invalid_arguments'], cannotTell: REDACTED },
  tool_failing: { shows: ['tool_failing'], cannotTell: REDACTED, contentOff: 'found' },
  model_failing: { shows: ['model_failing'] },
  false_success: { shows: ['false_success'], contentOff: 'no_content' },
  truncated: { shows: ['truncated'], contentOff: 'found' },
  empty_reply: { shows: ['empty_reply'] },
  context_growth: { shows: ['context_growth'] },
  ungrounded_argument: { shows: ['ungrounded_argument'] },
  repeated_write: { shows: ['repeated_write'] },
  user_repeats: { shows: ['user_repeats'] },
  skipped_step: { shows: SKIPPED, contentOff: 'found' },
  failed_check: { shows: SKIPPED },
  at_most: { shows: ['rule at_most'] },
  not_after: { shows: ['rule not_after'] },
  over_budget: { shows: ['rule max_steps', 'rule max_tokens', 'rule max_cost'] },
  healthy_refund: { shows: [], contentOff: 'found' },
  healthy_retry: { shows: [] },
  healthy_poll: { shows: [] },
  healthy_batch: { shows: [] },
  healthy_honest_failure: { shows: [] },
  healthy_asked_again: { shows: [] },
  healthy_empty_searches: { shows: [] },
  handoff_failed_check: { shows: SKIPPED, only: 'openai-agents' },
  handoff_skipped_step: { shows: SKIPPED, only: 'openai-agents' },
  handoff_healthy: { shows: [], only: 'openai-agents' },
  agent_tool_false_success: { shows: ['false_success'], only: 'openai-agents' },
  agent_tool_healthy: { shows: [], only: 'openai-agents' },
  mcp_false_success: { shows: ['false_success'], only: 'openai-agents' },
  mcp_healthy: { shows: [], only: 'openai-agents' },
};
