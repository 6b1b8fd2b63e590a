export type { Decision } from '../engine/check/decision.js';
export type { RunStatus } from '../engine/runs/status.js';
export type { ProposedCall } from './checker.js';
export type { AgentFsmConfig, AgentFsmModel } from './options.js';
export { type AgentFsmOptions, AgentFsmSpanProcessor } from './processor.js';
