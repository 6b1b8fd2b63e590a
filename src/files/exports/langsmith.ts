// LangSmith's runs, as its API, its SDKs, its CLI and its bulk export write them. A run is what OTLP calls a span.
import { isObject, type JsonObject, object, text } from '../../otlp/json-document.js';
import { DecodeError } from '../../otlp/limits.js';
import type { Value } from '../../otlp/span.js';
import { plainArguments } from '../../steps/content/plain-values.js';
import { parsed } from '../../steps/content/values.js';
import { jsonList, jsonObject, jsonText, listed, snakeCased, type Warn } from './exported.js';

/** An error without its stack. LangChain for JavaScript gives the message twice, the second time after its type. */
function messageOf(error: string): string {
  const [head = ''] = error.split(/Traceback \(most recent call last\):|\n {4}at /, 1);
  return head.slice(Math.max(0, head.search(/\n\n\w+(?:Error|Interrupt|Command): |\n\nError: /))).trim() || error;
}

const lone = (value: JsonObject, key: string): unknown => (Object.keys(value).length === 1 ? value[key] : undefined);
const hasContent = (value: JsonObject): boolean => Object.values(value).some((inner) => inner !== null);

/** The ids from the root down to the run's parent. Each part of a `dotted_order` is a time, a "Z" and an id. */
function ancestorsOf(run: JsonObject): unknown[] {
  const order = text(run.dotted_order).split('.').slice(0, -1);
  return order.length > 0 ? order.map((part) => part.slice(part.indexOf('Z') + 1)) : jsonList(run.parent_run_ids);
}

/** The counts that the server gave the run, or else those that the SDK sent. The server writes 0 for none. */
function usageOf(run: JsonObject, metadata: JsonObject, outputs: JsonObject): unknown {
  const message = object(object(listed(outputs.generations).flat()[0]).message);
  const { token_usage, usage } = snakeCased(outputs.llm_output ?? outputs.llmOutput);
  const sent = metadata.usage_metadata ?? outputs.usage_metadata ?? object(message.kwargs ?? message).usage_metadata;
  const { prompt_tokens, completion_tokens, total_tokens } = { ...run, ...object(run.token_usage) };
  if (!Number(prompt_tokens) && !Number(completion_tokens)) return sent ?? outputs.usage ?? token_usage ?? usage;
  const details = (given: unknown): JsonObject => object(jsonObject(given).raw ?? jsonObject(given));
  return {
    input_token_details: details(run.prompt_token_details),
    output_token_details: details(run.completion_token_details),
    ...jsonObject(sent),
    input_tokens: Number(prompt_tokens) || Number(total_tokens) - Number(completion_tokens) || undefined,
    output_tokens: completion_tokens,
    total_tokens,
  };
}

/** The SDKs put what is no object under a key. LangChain may record a tool's arguments so, as text. */
function unwrapped(kind: string, inputs: JsonObject, outputs: JsonObject): [input: unknown, output: unknown] {
  const output = lone(outputs, 'outputs') ?? lone(outputs, 'output');
  if (kind !== 'tool') return [inputs, output ?? outputs];
  const args = plainArguments(lone(inputs, 'input') as Value);
  return [isObject(args) ? args : inputs, output === undefined ? outputs : { output }];
}

function attributesOf(run: JsonObject, kind: string, failed: boolean): JsonObject {
  const extra = jsonObject(run.extra);
  const metadata = jsonObject(extra.metadata ?? run.metadata ?? run.custom_metadata);
  const [inputs, outputs] = [jsonObject(run.inputs), jsonObject(run.outputs)];
  const [input, output] = unwrapped(kind, inputs, outputs);
  const request = { ...inputs, ...object(extra.invocation_params) };
  const labels = Object.entries({ thread_id: run.thread_id, ...metadata }).filter(([, value]) => !isObject(value));
  return {
    ...Object.fromEntries(labels.map(([key, value]) => [`langsmith.metadata.${key}`, value])),
    'langsmith.span.kind': kind,
    'user.id': metadata.user_id,
    'gen_ai.tool.call.id': extra.tool_call_id,
    // A client that hides content sends `{}`, which is also how a tool's lack of arguments looks.
    'gen_ai.prompt': hasContent(inputs) ? jsonText(input) : undefined,
    'gen_ai.completion': (failed ? hasContent(outputs) : Object.keys(outputs).length)
      ? JSON.stringify(output)
      : undefined,
    // Every other run has the sums of those beneath it.
    ...(kind === 'llm' && {
      'gen_ai.request.model': metadata.ls_model_name ?? request.model ?? request.model_name,
      'gen_ai.request.previous_response_id': request.previous_response_id,
      'gen_ai.tool.definitions': jsonText(request.tools),
      'langsmith.metadata.usage_metadata': jsonText(usageOf(run, metadata, outputs)),
      'gen_ai.usage.cost': Number(run.total_cost ?? object(run.costs).total_cost) || undefined,
    }),
  };
}

/** Refuses a call whose content or outcome is missing from the file, since it would pass for a success. */
function checkWhole(source: JsonObject, run: JsonObject): void {
  if (!['inputs', 'outputs', 'error', 'status'].some((key) => key in source))
    throw new DecodeError(
      "LangSmith's runs have no inputs, outputs, error or status; export those too, as with --full",
    );
  for (const side of ['inputs', 'outputs']) {
    const given = run[side];
    if (given && given !== 'null' && !isObject(parsed(given as Value)))
      throw new DecodeError(`the "${side}" of a LangSmith run are not a JSON object`);
    if (object(source[`${side}_s3_urls`]).ROOT && !hasContent(jsonObject(given)))
      throw new DecodeError(`the "${side}" of a LangSmith run are only a link; export the runs with their content`);
  }
}

/** A run and those within it as flat spans with the attributes of LangSmith's own OTLP export. Nothing if it is no run. */
export function runAsSpans(source: JsonObject, warn: Warn, parent: JsonObject = {}): JsonObject[] | undefined {
  if (typeof (source.run_type ?? source.runType) !== 'string') return undefined;
  const run = snakeCased(source);
  if (run.span_id || !(run.start_time ?? run.dotted_order ?? run.trace_id)) return undefined;
  const [id, kind, ancestors] = [run.id ?? run.run_id, text(run.run_type).toLowerCase(), ancestorsOf(run)];
  const parentId = run.parent_run_id || ancestors.at(-1) || parent.span_id;
  const traceId = run.trace_id || parent.trace_id || ancestors[0] || (parentId ? undefined : id);
  if (!id || !traceId) throw new DecodeError('a LangSmith run has no "id" or no "trace_id"; export those fields too');
  if (kind === 'llm' || kind === 'tool') checkWhole(source, run);
  if (hasContent(jsonObject(run.feedback_stats)))
    warn("LangSmith's feedback is not read; give outcomes in a label file");
  const failed = Boolean(run.error) || /^error$/i.test(text(run.status));
  const span = {
    trace_id: traceId,
    span_id: id,
    parent_id: parentId,
    name: run.name,
    start_time: run.start_time,
    end_time: run.end_time,
    status: failed ? { code: 'ERROR', message: messageOf(jsonText(run.error) ?? '') } : {},
    resource: { 'service.name': run.session_name ?? run.project_name },
    attributes: attributesOf(run, kind, failed),
  };
  const within = listed(run.child_runs).flatMap((child) => {
    const spans = runAsSpans(object(child), warn, span);
    if (!spans) throw new DecodeError('an entry in the "child_runs" of a LangSmith run has no "run_type"');
    return spans;
  });
  return [span, ...within];
}
