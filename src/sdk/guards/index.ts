// The entry point `otel-agent-fsm/guards`. It loads neither the engine nor any framework.
export { guardTools } from './ai-sdk.js';
export type { GuardOptions } from './client.js';
export { type AgentsGuard, agentsGuard } from './openai-agents.js';
