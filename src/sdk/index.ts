export type { RunStatus } from '../engine/status.js';
export { type AgentFsmOptions, AgentFsmSpanProcessor } from './processor.js';
