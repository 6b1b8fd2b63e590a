import { type JsonObject, text } from '../../otlp/json-document.js';
import { jsonObject, jsonText, snakeCased } from './exported.js';

/**
 * An observation as a flat span with the attributes of Langfuse's own SDK, or nothing if it is no observation. The API
 * and the UI name its fields in camel case, and exports to blob storage in snake case.
 */
export function observationAsSpan(source: JsonObject, trace: JsonObject): JsonObject | undefined {
  const given = snakeCased(source);
  if (!given.id || !given.start_time || typeof given.type !== 'string' || given.span_id) return undefined;
  // What came over OTLP keeps its attributes here. Its content may have been moved out, so its old kind must not count.
  const metadata = snakeCased(jsonObject(given.metadata));
  const { 'openinference.span.kind': _kind, ...original } = jsonObject(metadata.attributes);
  const tool = original['gen_ai.tool.name'] ?? original['tool.name'] ?? original['ai.toolCall.name'];
  const type = given.type.toLowerCase();
  const details = jsonObject(given.usage_details);
  const usage = { ...jsonObject(given.usage), ...details };
  const detailed = Object.entries(details).some(([name, count]) => count && /input|prompt|cache/i.test(name));
  const environment = given.environment ?? trace.environment;
  return {
    trace_id: given.trace_id ?? trace.id,
    span_id: given.id,
    parent_id: given.parent_observation_id,
    name: given.name,
    start_time: given.start_time,
    end_time: given.end_time,
    status: given.level === 'ERROR' ? { code: 'ERROR', message: given.status_message } : {},
    scope: jsonObject(metadata.scope),
    resource: {
      'service.version': given.release ?? trace.release,
      'deployment.environment.name': environment === 'default' ? undefined : environment,
      ...jsonObject(metadata.resource_attributes),
    },
    attributes: {
      'gen_ai.request.model': text(given.model ?? given.provided_model_name) || undefined,
      ...original,
      'gen_ai.tool.name': tool,
      'langfuse.session.id': given.session_id || trace.session_id || undefined,
      // Observations had no type for tools before August 2025.
      'langfuse.observation.type': type === 'span' && tool ? 'tool' : type,
      'langfuse.observation.input': jsonText(given.input),
      'langfuse.observation.output': jsonText(given.output),
      'langfuse.observation.metadata.tool_call_id': metadata.tool_call_id ?? original['ai.toolCall.id'],
      ...(detailed && { 'langfuse.observation.usage_details': jsonText(details) }),
      // Langfuse writes 0 for a count that it was not told.
      'gen_ai.usage.input_tokens': usage.input || given.input_usage || given.prompt_tokens || undefined,
      'gen_ai.usage.output_tokens': usage.output || given.output_usage || given.completion_tokens || undefined,
    },
  };
}
