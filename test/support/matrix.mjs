// The framework matrix: what each finding and rule says of the same scenarios, as six real frameworks recorded them.
// test/matrix.test.ts holds the product to this table, and a table in docs/reference/quality.md is made from it.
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

/** The OpenAI Agents SDK hides why a tool failed. */
const redacted = (...names) => ({ 'openai-agents': Object.fromEntries(names.map((name) => [name, 'error_redacted'])) });
const [REDACTED, NO_CAUSE] = [redacted('invalid_arguments'), redacted('ended_on_error')];
const each = (frameworks, value) => Object.fromEntries(frameworks.map((framework) => [framework, value]));
const SKIPPED = ['skipped_step', 'rule requires'];

/**
 * Each scenario `shows` these findings and rules, and no others. Every other one judges it too, but where a framework
 * `cannotTell`. Some frameworks end a scenario in a way of their own, and show something `instead`. A scenario that is captured without content has
 * `contentOff`: `found` if it then shows its first finding, `varies` if that depends on whether the framework's status names the error, or else the reason why not.
 */
export const MATRIX = {
  loop: { shows: ['loop'], contentOff: 'no_content' },
  unknown_tool: { shows: ['unknown_tool'] },
  invalid_arguments: {
    shows: ['invalid_arguments'],
    cannotTell: REDACTED,
    instead: { 'pydantic-ai': ['invalid_arguments', 'unfinished'] },
  },
  tool_failing: { shows: ['tool_failing', 'ended_on_error', 'gave_up'], cannotTell: REDACTED, contentOff: 'found' },
  model_failing: { shows: ['model_failing', 'ended_on_error'] },
  false_success: { shows: ['false_success', 'ended_on_error'], cannotTell: NO_CAUSE, contentOff: 'no_content' },
  truncated: { shows: ['truncated'], contentOff: 'found' },
  empty_reply: { shows: ['empty_reply'] },
  context_growth: { shows: ['context_growth'] },
  ungrounded_argument: { shows: ['ungrounded_argument'] },
  repeated_write: { shows: ['repeated_write'] },
  user_repeats: { shows: ['user_repeats'] },
  ended_on_error: { shows: ['ended_on_error'], contentOff: 'varies' },
  outage_retried: { shows: ['ended_on_error', 'loop', 'tool_failing'], cannotTell: REDACTED },
  healthy_honest_failure: { shows: ['ended_on_error', 'gave_up'] },
  unfinished: { shows: ['unfinished'], contentOff: 'found' },
  unfinished_midway: { shows: ['unfinished'] },
  claim_without_call: { shows: ['false_success'] },
  tests_claimed: { shows: ['false_success'] },
  promised_action: { shows: ['promised_action'] },
  call_as_text: { shows: ['call_as_text'] },
  leaked_reasoning: { shows: ['leaked_reasoning'], instead: { 'pydantic-ai': [] } },
  leaked_secret: { shows: ['leaked_secret'] },
  destructive_command: { shows: ['destructive_command'] },
  gave_up: { shows: ['gave_up'] },
  skipped_step: { shows: SKIPPED, contentOff: 'found' },
  failed_check: { shows: SKIPPED },
  at_most: { shows: ['rule at_most'] },
  not_after: { shows: ['rule not_after'] },
  over_budget: { shows: ['rule max_steps', 'rule max_tokens', 'rule max_cost'] },
  healthy_refund: { shows: [], contentOff: 'found' },
  healthy_retry: { shows: [] },
  healthy_poll: { shows: [] },
  healthy_batch: { shows: [] },
  healthy_asked_again: { shows: [] },
  healthy_empty_searches: { shows: [] },
  healthy_not_found: { shows: [], cannotTell: NO_CAUSE },
  healthy_asks_consent: { shows: [] },
  healthy_recap: { shows: [] },
  healthy_reasoning_part: { shows: [] },
  healthy_asked_cleanup: { shows: [] },
  healthy_approval: {
    shows: [],
    not: 'anthropic',
    cannotTell: each(['langgraph', 'pydantic-ai', 'vercel'], { unfinished: 'may_be_waiting' }),
  },
  healthy_tool_answer: { shows: [], not: 'anthropic', instead: each(['langgraph', 'vercel'], ['unfinished']) },
  handoff_failed_check: { shows: SKIPPED, only: 'openai-agents' },
  handoff_skipped_step: { shows: SKIPPED, only: 'openai-agents' },
  handoff_healthy: { shows: [], only: 'openai-agents' },
  agent_tool_false_success: { shows: ['false_success'], cannotTell: NO_CAUSE, only: 'openai-agents' },
  agent_tool_healthy: { shows: [], only: 'openai-agents' },
  mcp_false_success: {
    shows: ['false_success'],
    cannotTell: NO_CAUSE,
    only: 'openai-agents',
  },
  mcp_ended_on_error: { shows: ['ended_on_error', 'gave_up'], only: 'openai-agents' },
  mcp_healthy: { shows: [], only: 'openai-agents' },
};

export const plays = (framework, { only = framework, not }) => only === framework && not !== framework;
