// A scripted refund agent. Its runs are synthetic; its tracing is the real OpenTelemetry SDK.
import { ROOT_CONTEXT, SpanStatusCode, trace } from '@opentelemetry/api';

/** The calls of one run, as [tool, arguments, result]. Run numbers vary the path. */
export function healthyCalls(n) {
  const order = { order: 1000 + n };
  return [
    ['find_order', order, `order ${order.order}: 2 items`],
    ...(n % 3 === 0 ? [['search_policy', { query: 'refund window' }, '30 days']] : []),
    ...(n % 4 === 0 ? [['check_stock', { sku: `A${n}` }, 'sold out']] : []),
    ...(n % 10 === 5 ? [['refund', order, new Error('payment gateway timed out')]] : []),
    ['refund', order, 'refunded'],
  ];
}

export function stuckCalls(n) {
  const search = ['search_policy', { query: 'refund without a receipt' }, 'see page 7'];
  const open = ['open_page', { page: 7 }, new Error('page not found')];
  return [healthyCalls(n)[0], search, open, search, open, search, open, search, open];
}

/** Runs that go wrong in other ways, each as its calls and its reply. */
export function faultyRuns(n) {
  const [find] = healthyCalls(n);
  const refund = (result) => ['refund', find[1], result];
  const stock = (sku) => ['check_stock', { sku }, new Error('the warehouse is not answering')];
  return [
    [[find, refund(new Error('card declined'))], 'I have refunded your order.'],
    [[find, refund('refunded'), refund('refunded')]],
    [[find, stock('A1'), stock('B2'), stock('C3')]],
  ];
}

const REPLY = 'That is all I can do for this order.';
let clock = Date.now();

/** Sets when the next run begins. */
export function setClock(time) {
  clock = time;
}

/** Traces one run, with a model call before each tool call. `afterStep` is awaited after each. */
export async function runAgent(tracer, calls, afterStep = () => {}, reply = REPLY, prompt = undefined) {
  const open = (operation, name, attributes, parent) =>
    tracer.startSpan(
      `${operation} ${name}`,
      { startTime: ++clock, attributes: { 'gen_ai.operation.name': operation, ...attributes } },
      parent,
    );
  const root = open('invoke_agent', 'refunds', { 'gen_ai.agent.name': 'refunds' }, ROOT_CONTEXT);
  const inside = trace.setSpan(ROOT_CONTEXT, root);
  let turns = 0;
  const chat = (part) =>
    open(
      'chat',
      'scripted',
      {
        'gen_ai.input.messages':
          prompt && turns === 0
            ? JSON.stringify([{ role: 'user', parts: [{ type: 'text', content: prompt }] }])
            : undefined,
        'gen_ai.output.messages': JSON.stringify([{ role: 'assistant', parts: [part] }]),
        'gen_ai.usage.input_tokens': 900 + 120 * turns++,
        'gen_ai.usage.output_tokens': 40,
      },
      inside,
    ).end(++clock);

  for (const [name, args, result] of calls) {
    chat({ type: 'tool_call', name, arguments: args });
    const span = open(
      'execute_tool',
      name,
      { 'gen_ai.tool.name': name, 'gen_ai.tool.call.arguments': JSON.stringify(args) },
      inside,
    );
    if (result instanceof Error) span.setStatus({ code: SpanStatusCode.ERROR, message: result.message });
    else span.setAttribute('gen_ai.tool.call.result', result);
    span.end(++clock);
    await afterStep();
  }
  chat({ type: 'text', content: reply });
  await afterStep();
  root.end(++clock);
  return root.spanContext().traceId;
}
