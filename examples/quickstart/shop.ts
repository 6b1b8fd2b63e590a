// Stands in for your model and your tools. The scripted model refunds the same order twice, unless it is stopped.
import { tool } from 'ai';
import { MockLanguageModelV4 } from 'ai/test';
import { z } from 'zod';

export const tools = {
  get_order: tool({
    description: 'Look up an order.',
    inputSchema: z.object({ order_id: z.string() }),
    execute: ({ order_id }) => ({ order_id, total: 900 }),
  }),
  issue_refund: tool({
    description: 'Refund an order.',
    inputSchema: z.object({ order_id: z.string(), amount: z.number() }),
    execute: () => ({ refunded: true }),
  }),
};

const call = (toolName: string, input: object) =>
  ({ type: 'tool-call', toolCallId: crypto.randomUUID(), toolName, input: JSON.stringify(input) }) as const;
const say = (text: string) => ({ type: 'text', text }) as const;

const refund = { order_id: '1041', amount: 900 };
const script = [call('get_order', { order_id: '1041' }), call('issue_refund', refund), call('issue_refund', refund)];

export const model = new MockLanguageModelV4({
  async doGenerate({ prompt }) {
    const part = JSON.stringify(prompt.at(-1)).includes('was not run')
      ? say('A colleague has to approve this refund.')
      : (script.shift() ?? say('I have refunded your order.'));
    return {
      content: [part],
      finishReason: { unified: part.type === 'text' ? 'stop' : 'tool-calls', raw: undefined },
      usage: {
        inputTokens: { total: 100, noCache: 100, cacheRead: 0, cacheWrite: 0 },
        outputTokens: { total: 20, text: 20, reasoning: 0 },
      },
      warnings: [],
    };
  },
});
