import { McpServer } from '@modelcontextprotocol/server';
import { serveStdio } from '@modelcontextprotocol/server/stdio';
import { InputError } from '../../config/input-error.js';
import { listSources } from '../../files/sources.js';
import { oneAtATime } from '../../service/scheduling.js';
import { configOf, modelsOf } from '../options.js';
import { type Files, fileSource } from '../sources/files.js';
import { serviceSource } from '../sources/service.js';
import { requireOneSource, type SourceOptions } from '../sources/source.js';
import { warn } from '../terminal.js';
import { PROBLEM_TOOLS } from './problems.js';
import { RELEASE_TOOLS } from './releases.js';
import { RULE_TOOLS } from './rules.js';
import { RUN_TOOLS } from './runs.js';
import { type Context, NOTICE, replyOf } from './tool.js';

const INSTRUCTIONS = `agent-fsm finds what went wrong in the runs of an LLM agent. Begin with list_problems, then get_problem, then get_run on one of its examples to read the conversation at the step at fault. An answer's "not_judged" says what could not be looked at, so an empty list is good news only without it. ${NOTICE}`;
const TOOLS = { ...PROBLEM_TOOLS, ...RUN_TOOLS, ...RELEASE_TOOLS, ...RULE_TOOLS };
const MAX_WARNINGS = 10;

/** Files are read at the first question, and again once they have changed, as they do when a fix is tried. */
async function overFiles(files: Files): Promise<() => Promise<Context>> {
  if (files.paths.length === 0)
    throw new InputError('name the files or folders of spans, or give the --url of a service');
  if (files.paths.includes('-')) throw new InputError("standard input carries the MCP client's messages; name a file");
  const stateOf = async (): Promise<string> => JSON.stringify(await listSources(files.paths));
  await stateOf();
  const inTurn = oneAtATime();
  let read: { state: string; context: Context } | undefined;
  return () =>
    inTurn(async () => {
      const state = await stateOf();
      if (read?.state === state) return read.context;
      const warnings: string[] = [];
      const source = await fileSource({
        ...files,
        onWarning: (each) => warnings.length < MAX_WARNINGS && warnings.push(each),
      });
      read = { state, context: { source, files, warnings } };
      return read.context;
    });
}

export async function mcp(paths: string[], options: SourceOptions, version: string): Promise<void> {
  requireOneSource(paths, options);
  const config = configOf(options);
  const source = options.url === undefined ? undefined : await serviceSource(options);
  const open = source
    ? async (): Promise<Context> => ({ source, warnings: [] })
    : await overFiles({ paths, config, models: modelsOf(config, warn), labels: options.labels });
  serveStdio(() => {
    const server = new McpServer({ name: 'agent-fsm', version }, { instructions: INSTRUCTIONS });
    const annotations = { readOnlyHint: true, idempotentHint: true, openWorldHint: false };
    for (const [name, { about, input, run }] of Object.entries(TOOLS))
      server.registerTool(name, { description: about, inputSchema: input, annotations }, async (given) => {
        const context = await open();
        return replyOf(await run(context, given), context.warnings);
      });
    return server;
  });
}
