import type { Mapping } from '../../config/mapping.js';
import type { Dialect } from '../reading.js';
import { adk } from './adk.js';
import { anthropic } from './anthropic.js';
import { anyAgent } from './any-agent.js';
import { claudeCode } from './claude-code.js';
import { geminiCli } from './gemini-cli.js';
import { genai } from './genai.js';
import { koog } from './koog.js';
import { mappedDialect } from './mapped.js';
import { monocle } from './monocle.js';
import { openinference } from './openinference.js';
import { openllmetry } from './openllmetry.js';
import { PRESETS } from './presets.js';
import { pydanticAi } from './pydantic-ai.js';
import { strands } from './strands.js';
import { vercel } from './vercel.js';

/** In the order tried: the user's own, then vendors, since many also write standard keys with meanings of their own. */
export const dialectsWith = (mappings: readonly Mapping[]): Dialect[] => [
  ...mappings.map(mappedDialect),
  openinference,
  ...PRESETS.map(mappedDialect),
  openllmetry,
  vercel,
  adk,
  pydanticAi,
  strands,
  claudeCode,
  anthropic,
  geminiCli,
  anyAgent,
  monocle,
  koog,
  genai,
];
