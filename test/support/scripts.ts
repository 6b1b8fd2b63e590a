// Synthetic conversations written as scripts, and the shapes in which frameworks would report them.
import { scoreEach } from './engine.js';
import { agent, chat, span, tool } from './spans.js';

export const user = (text, after = 0) => ({ user: text, after });
export const says = (text, more) => ({ text, calls: [], ...more });
/** One model call that asks for several tools, each as `[name, args, result]`. Without a result, nothing answers it. */
export const batch = (...calls) => ({ calls });
export const call = (name, args, result, more) => ({ calls: [[name, args, result]], ...more });
export const modelError = (message) => ({ calls: [], status: { code: 2, message } });
export const times = (count, make) => Array.from({ length: count }, (_, i) => make(i)).flat();

const json = (value) => (typeof value === 'string' ? value : JSON.stringify(value));

function genAiMessage({ role, text, calls = [], answers, result }) {
  const parts = answers
    ? [{ type: 'tool_call_response', id: answers, response: result }]
    : [
        ...(calls.length ? [] : [{ type: 'text', content: text }]),
        ...calls.map(({ id, name, args }) => ({ type: 'tool_call', id, name, arguments: args })),
      ];
  return { role, parts };
}

const genAi = {
  conversation: 'gen_ai.conversation.id',
  model: (place, history, reply, { finish, status, tokens = 100, offered, llm }) =>
    chat({
      ...place,
      input: history.map(genAiMessage),
      finish: finish ?? (reply.calls.length ? 'tool_calls' : 'stop'),
      ...(status && { status }),
      attributes: {
        ...place.attributes,
        'gen_ai.request.model': llm,
        'gen_ai.usage.input_tokens': tokens,
        'gen_ai.tool.definitions': offered && json(offered.map((name) => ({ type: 'function', name }))),
        'gen_ai.output.messages': status ? undefined : json([genAiMessage(reply)]),
      },
    }),
  tool: (place, { id, name, args, result }) => tool(name, { ...place, callId: id, args, result }),
};

function flatMessages(prefix, messages) {
  const entries = messages.flatMap(({ role, text, calls = [], answers, result }, i) =>
    [
      ['role', role],
      ['content', answers ? json(result) : text],
      ['tool_call_id', answers],
      ...calls.flatMap(({ id, name, args }, k) => [
        [`tool_calls.${k}.tool_call.id`, id],
        [`tool_calls.${k}.tool_call.function.name`, name],
        [`tool_calls.${k}.tool_call.function.arguments`, json(args)],
      ]),
    ].map(([key, value]) => [`${prefix}.${i}.message.${key}`, value]),
  );
  return Object.fromEntries(entries);
}

const openInference = {
  conversation: 'session.id',
  model: (place, history, reply, { finish, status, tokens = 100, offered = [] }) =>
    span({
      ...place,
      ...(status && { status }),
      attributes: {
        ...place.attributes,
        'openinference.span.kind': 'LLM',
        'llm.finish_reason': finish,
        'llm.token_count.prompt': tokens,
        'llm.token_count.completion': 10,
        ...Object.fromEntries(offered.map((name, i) => [`llm.tools.${i}.tool.json_schema`, json({ name })])),
        ...flatMessages('llm.input_messages', history),
        ...flatMessages('llm.output_messages', status ? [] : [reply]),
      },
    }),
  tool: (place, { name, args, result }) =>
    span({
      ...place,
      attributes: {
        ...place.attributes,
        'openinference.span.kind': 'TOOL',
        'tool.name': name,
        'input.value': json(args),
        'output.value': json(result),
      },
    }),
};

export const SHAPES = {
  'a trace for each turn': {},
  'one trace': { oneTrace: true },
  'no tool spans': { toolSpans: false },
  'OpenInference, with the conversation id last': { dialect: openInference, lateId: true },
};

/** A script's spans in the order in which they end. Each model call holds the whole history. */
export function spansOf(script, { dialect = genAi, toolSpans = true, oneTrace, lateId, id = 'talk' } = {}) {
  const [spans, history] = [[], []];
  const named = oneTrace ? {} : { [dialect.conversation]: id };
  let [at, began, turn] = [0, 0, 0];
  const next = () => {
    at += 100;
    return { trace: `${id}-${turn}`, at, ms: 50, attributes: lateId ? {} : named };
  };
  const endTurn = () =>
    spans.push(agent({ trace: `${id}-${turn++}`, at: began, ms: at + 60 - began, attributes: named }));
  for (const line of script) {
    if (line.user) {
      const begins = history.length > 0 && !oneTrace;
      if (begins) endTurn();
      at += line.after;
      if (begins) began = at + 70;
      history.push({ role: 'user', text: line.user });
      continue;
    }
    const calls = line.calls.map(([name, args, result], i) => ({ id: `call-${at}-${i}`, name, args, result }));
    const reply = { role: 'assistant', text: line.text, calls };
    spans.push(dialect.model(next(), history, reply, line));
    if (!line.status) history.push(reply);
    for (const each of calls.filter(({ result }) => result !== undefined)) {
      if (toolSpans) spans.push(dialect.tool(next(), each));
      history.push({ role: 'tool', answers: each.id, result: each.result });
    }
  }
  endTurn();
  return spans;
}

/** A script as OpenAI's messages. */
export const messagesOf = (script) =>
  script.flatMap(({ user, text, calls }, at) => {
    if (user) return { role: 'user', content: user };
    const tool_calls = calls.map(([name, args], i) => ({
      id: `${at}-${i}`,
      function: { name, arguments: json(args) },
    }));
    const results = calls.map(([, , result], i) => ({
      role: 'tool',
      tool_call_id: `${at}-${i}`,
      content: json(result),
    }));
    return [
      { role: 'assistant', content: text, tool_calls },
      ...results.filter(({ content }) => content !== undefined),
    ];
  });

/** The attributes of a script's spans, sent one at a time. */
export const play = (script, { shape, ...options } = {}) => scoreEach(spansOf(script, shape), options);

export const findingsIn = (verdicts) => verdicts.at(-1)['run.findings']?.split(',') ?? [];
