import type { Need } from '../../signals/finding.js';

const CONTENT: Need[] = ['arguments', 'results', 'messages'];

/** What can be missing from a service's spans. It `lacks` what some findings need, and `costs` more beside. One that is not `serious` may be by design. */
export const GAPS = {
  dialect: {
    when: 'Spans have attributes such as `completion_tokens` or `tool_call.id`, no dialect reads them as calls, and the service has no recognised call of that kind.',
    serious: true,
    costs: 'steps, and so every signal, for those spans',
    fix: 'Describe them in the "dialects" setting (docs/reference/dialects.md), or set gen_ai.operation.name to chat or execute_tool on them.',
  },
  content: {
    when: 'Under a tenth of the calls have messages, arguments or results. Less is lost if tool spans have their content.',
    serious: true,
    lacks: CONTENT,
    fix: 'Turn on content capture. Most instrumentation reads OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT: SPAN_ONLY, or true in older releases.',
  },
  content_cut: {
    when: 'Two values stop short at one length, and none is longer. A value stops short if it is JSON with no end, or has a round length such as 2,048.',
    serious: true,
    lacks: CONTENT,
    fix: "Set OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT and OTEL_SPAN_ATTRIBUTE_VALUE_LENGTH_LIMIT higher, or unset them. If the spans came out of Tempo, raise its distributor's max_attribute_bytes, which is 2048 by default.",
  },
  attributes_dropped: {
    when: "Two calls have exactly 128 attributes, which is an SDK's default limit.",
    serious: true,
    lacks: ['messages', 'finish_reason', 'tokens'],
    fix: 'Set OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT=10000.',
  },
  conversation: {
    when: 'A trace has ended, and no run has a conversation id. Set `runs.by: trace` if your agent has only one turn.',
    serious: false,
    costs: 'loops, findings and risk across the turns of a conversation',
    fix: 'Set gen_ai.conversation.id on the agent\'s span, or name your own attribute in "runs.attribute".',
  },
  finish_reason: {
    when: 'Under a tenth of the replies say why the model stopped.',
    serious: false,
    lacks: ['finish_reason'],
    fix: 'Record gen_ai.response.finish_reasons on model calls. In a transcript, give each reply its finish_reason or stop_reason.',
  },
  tokens: {
    when: 'Under a tenth of the model calls have token counts, or there are only tool spans.',
    serious: false,
    lacks: ['tokens'],
    costs: 'cost',
    fix: "Record gen_ai.usage.input_tokens and gen_ai.usage.output_tokens on model calls. A streamed call to OpenAI's chat API reports them only with stream_options.include_usage.",
  },
  version: {
    when: 'No run has a `service.version`.',
    serious: false,
    costs: 'the comparison of releases',
    fix: 'Add service.version=VERSION to OTEL_RESOURCE_ATTRIBUTES.',
  },
} satisfies Record<string, GapDeclaration>;

export interface GapDeclaration {
  /** For the docs. */
  when: string;
  serious: boolean;
  lacks?: Need[];
  costs?: string;
  fix: string;
}

export type GapName = keyof typeof GAPS;

/** How to mend gaps in one instrumentation. For any other gap, the advice of `GAPS` holds. */
export interface Advice extends Partial<Record<GapName, string>> {
  /** It is known by its instrumentation scope, or else by having its dialect's name. */
  scope?: RegExp;
  /** It can put content in log records, which may come after their spans. */
  logs?: true;
}

const CAPTURE = 'OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT';
const SEND_LOGS = `${CAPTURE}=true, and send OTLP logs to agent-fsm as well as spans.`;

const ADVICE: Record<string, Advice> = {
  'OpenTelemetry for Python': {
    scope: /^opentelemetry\.(?:instrumentation\.openai_v2|util\.genai)/,
    logs: true,
    content: `Set OTEL_SEMCONV_STABILITY_OPT_IN=gen_ai_latest_experimental and ${CAPTURE}=SPAN_ONLY. Or set ${SEND_LOGS}`,
  },
  'OpenTelemetry for JavaScript': {
    scope: /^@opentelemetry\/instrumentation-openai/,
    logs: true,
    content: `Set ${SEND_LOGS}`,
  },
  botocore: { scope: /^opentelemetry\.instrumentation\.botocore/, logs: true, content: `Set ${SEND_LOGS}` },
  'Google ADK': {
    logs: true,
    content: `Set ${CAPTURE}=SPAN_ONLY. In the older schema, set ADK_CAPTURE_MESSAGE_CONTENT_IN_SPANS=true.`,
  },
  OpenInference: {
    content: 'Unset OPENINFERENCE_HIDE_INPUTS, OPENINFERENCE_HIDE_OUTPUTS and the other OPENINFERENCE_HIDE_ variables.',
    conversation: 'Run each turn within using_session(ID) in Python, or setSession in JavaScript.',
  },
  OpenLLMetry: {
    content: 'Set TRACELOOP_TRACE_CONTENT=true.',
    conversation: 'Call Traceloop.set_association_properties({"session_id": ID}) before each turn.',
  },
  'AI SDK': {
    content: "Set recordInputs and recordOutputs to true in the call's experimental_telemetry.",
    conversation: "Add metadata: { sessionId: ID } to the call's experimental_telemetry.",
  },
  'Pydantic AI': {
    content: 'Set include_content=True in InstrumentationSettings.',
    conversation: 'Pass conversation_id to each run of the agent.',
  },
  Strands: {
    content: 'Remove gen_ai_unredacted_attributes= from OTEL_SEMCONV_STABILITY_OPT_IN.',
    conversation: 'Give the Agent trace_attributes={"session.id": ID}.',
  },
  'Claude Code': {
    content: 'Set OTEL_LOG_TOOL_DETAILS=1 and OTEL_LOG_TOOL_CONTENT=1. These add the content of tool calls only.',
    conversation: 'Set OTEL_METRICS_INCLUDE_SESSION_ID=true.',
  },
  'Anthropic SDK': {
    content:
      'Set ANTHROPIC_OPEN_TELEMETRY_TRACES_CONTENT_MODE=content. A client with its own OpenTelemetry option ignores that, so set traces.content_mode (Python) or traces.contentMode (TypeScript) to content there.',
    conversation:
      'In Python, give the client open_telemetry={"conversation_id": ID, "traces": {"content_mode": "content"}}. In TypeScript, pass the request option { openTelemetry: { conversationId: ID } }.',
  },
  'Gemini CLI': { content: 'Set GEMINI_TELEMETRY_TRACES_ENABLED=true and GEMINI_TELEMETRY_LOG_PROMPTS=true.' },
  'Spring AI': {
    content: 'Set spring.ai.tools.observations.include-content=true. It adds the content of tool calls only.',
  },
  LiteLLM: { content: 'Set turn_off_message_logging to false.' },
  LangSmith: {
    content: 'Unset LANGSMITH_HIDE_INPUTS and LANGSMITH_HIDE_OUTPUTS.',
    conversation: "Put thread_id in each run's metadata.",
  },
  Langfuse: {
    content: 'Set LANGFUSE_OBSERVE_DECORATOR_IO_CAPTURE_ENABLED=true, and leave capture_input and capture_output on.',
    conversation: 'Run each turn within propagate_attributes(session_id=ID).',
  },
};

const BY_SCOPE = Object.entries(ADVICE).filter(([, { scope }]) => scope);

/** The name under which to look for advice. */
export const instrumentationOf = (dialect: string, scope: string): string =>
  BY_SCOPE.find(([, advice]) => advice.scope!.test(scope))?.[0] ?? dialect;

export const adviceOf = (instrumentations: readonly string[]): Advice[] =>
  instrumentations.flatMap((name) => (Object.hasOwn(ADVICE, name) ? ADVICE[name]! : []));

/** How to mend a gap in these instrumentations. */
export const adviceFor = (gap: GapName, instrumentations: readonly string[]): string =>
  [...new Set(adviceOf(instrumentations).flatMap((each) => each[gap] ?? []))].join(' ') || GAPS[gap].fix;
