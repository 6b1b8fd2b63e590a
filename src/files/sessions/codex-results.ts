// Codex marks no output as failed, and puts a header before each whose times and ids differ from call to call.
import { type JsonObject, object, text } from '../../otlp/json-document.js';
import type { Call } from '../../steps/reading.js';
import { jsonObject, snakeCase } from '../exports/exported.js';
import { blocksText, denial, type Outcome } from '../transcripts/results.js';
import { withExitCode } from './reader.js';

const HEADER_END = /^Output:\n*/m;
const HEADER = /^(?:Command|Chunk ID|Wall time|Exit code|Process|Script)\b/;
const EXIT_CODE = /^(?:Process exited with code|Exit code:) (-?\d+)$/m;
const STATE = /^(?:Process running|Script (?:running|failed)).*$/m;
const DECLINED =
  /^[^\n]{0,120}(?:rejected by user|patch rejected|reject command)|^(?:Wall time.*\n)?aborted(?: by user|$)/;
const FAILED =
  /^(?:(?:\w+ ){1,2}failed\b|unsupported call|failed to parse function arguments|tool call error|code-mode host)/;

export function outcomeOfOutput(given: string): Outcome {
  const { output, metadata } = given.startsWith('{"output"') ? jsonObject(given) : ({} as JsonObject);
  if (object(metadata).exit_code !== undefined) return withExitCode(object(metadata).exit_code, text(output));
  if (DECLINED.test(given)) return denial(given);
  const end = HEADER.test(given) && HEADER_END.exec(given);
  if (!end) return { content: given, failed: FAILED.test(given) };
  const [header, body] = [given.slice(0, end.index), given.slice(end.index + end[0].length)];
  const [code, state] = [EXIT_CODE.exec(header)?.[1], STATE.exec(header)?.[0]];
  if (code !== undefined) return withExitCode(code, body);
  return { content: state ? `${state}\n${body}` : body, failed: state === 'Script failed' };
}

/** Whether the event that ends a call says that it failed. For an MCP call nothing else does. */
export const reportsFailure = ({ status, result, exit_code }: JsonObject): boolean =>
  exit_code === undefined && Boolean(status === 'failed' || object(result).Err || object(object(result).Ok).isError);

/** A call that a script made in code mode, which only the event at its end records. */
export function scriptedCall(id: string, event: JsonObject): { call: Call; outcome: Outcome } {
  const { command, changes, exit_code, aggregated_output, stdout, stderr, result } = event;
  const { server, tool, arguments: args } = object(event.invocation ?? event);
  const other = server ? `mcp__${server}__${tool}` : snakeCase(text(event.kind ?? event.type).replace(/_end$/, ''));
  const name = command ? 'exec_command' : changes ? 'apply_patch' : other;
  const call = {
    id,
    name,
    args: command ? { command } : (changes ?? args ?? event.action ?? event.query ?? event.path),
  } as Call;
  if (event.status === 'declined') return { call, outcome: denial('') };
  if (command) return { call, outcome: withExitCode(exit_code, text(aggregated_output)) };
  const content = text(stdout) + text(stderr) || blocksText(object(object(result).Ok ?? result).content ?? event.error);
  return { call, outcome: { content, failed: reportsFailure(event) } };
}
