// A run's conversation. Its messages have OpenAI's form, so that they are also a transcript that we read.
import { z } from 'zod';

const step = z.int().optional().describe("Its place among the run's steps, from 1, where that is known.");

const callSchema = z.object({
  id: z.string(),
  type: z.literal('function'),
  function: z.object({
    name: z.string(),
    arguments: z.string().optional().describe('Absent, if they were not captured.'),
  }),
  step,
});

const messageSchema = z.object({
  role: z.enum(['system', 'user', 'assistant', 'tool']),
  content: z.string().nullable().describe('It is `null` where there is no text, or none was captured.'),
  tool_calls: z.array(callSchema).optional(),
  tool_call_id: z.string().optional(),
  name: z.string().optional().describe("For a result: its tool's name."),
  error: z
    .union([z.string(), z.literal(true)])
    .optional()
    .describe('The call failed. A text says why.'),
  step,
  agent: z.string().optional().describe('Where a run has several agents: whose message it is.'),
  model: z.string().optional(),
  finish_reason: z.string().optional(),
  usage: z.object({ input_tokens: z.number().optional(), output_tokens: z.number().optional() }).optional(),
});

const markSchema = z.object({
  message: z.int().describe('Its place in `messages`, from 0.'),
  call: z.int().optional().describe("Its place in that message's `tool_calls`."),
  what: z.string().describe('What it is to the finding, such as `the claim` or `the failed result`.'),
  quotes: z.array(z.string()).describe('The words that matter. With none, all of it does.'),
});

const evidenceSchema = z.object({
  finding: z.string(),
  rule: z.string().optional(),
  tool: z.string().optional(),
  reason: z.string(),
  step,
  marks: z.array(markSchema).describe('The step at fault comes first. There is none if its span was not found.'),
});

export const conversationSchema = z.object({
  messages: z.array(messageSchema),
  evidence: z.array(evidenceSchema).describe('For each finding of the run: the messages that show it.'),
  missing: z
    .array(z.string())
    .describe('What is not here and why, in sentences. It is empty if the conversation is whole.'),
});

export type ToolCall = z.infer<typeof callSchema>;
export type ChatMessage = z.infer<typeof messageSchema>;
export type Mark = z.infer<typeof markSchema>;
export type Conversation = z.infer<typeof conversationSchema>;
