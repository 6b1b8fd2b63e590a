import { createRequire } from 'node:module';
import { Argument, Command, CommanderError, Option } from 'commander';
import { InputError } from '../config/input-error.js';
import { tell } from './terminal.js';

const { version } = createRequire(import.meta.url)('../../package.json') as { version: string };
const program = new Command('agent-fsm')
  .description("Follows LLM agents' runs through a learned state machine, and writes what it sees onto their spans.")
  .version(version)
  .exitOverride();

const command = (name: string, about: string, parent = program): Command =>
  parent.command(name).description(about).option('--config <file>', 'settings, in YAML');
const fileCommand = (name: string, about: string, parent = program): Command =>
  command(name, about, parent).argument(
    '[file...]',
    'files or folders of spans, transcripts or sessions; - or nothing for standard input',
  );

const trainingCommand = (name: string, about: string): Command =>
  fileCommand(name, about)
    .option('--labels <csv>', 'outcomes, as rows of id,outcome')
    .option('--false-alarms <share>', 'the share of good runs that may alarm (default: 0.05)', Number)
    .option('--group-by <attribute>', "an attribute that names a run's task; runs of one task are held out together");

const serviceCommand = (name: string, about: string): Command =>
  command(name, about)
    .option('--url <url>', 'the running service (default: from "listen")')
    .option('--data-dir <dir>', "the service's data directory, in place of its URL")
    .option('--json', 'write the answer as JSON');

// Each command loads its own code, so that none pays for the others at start-up.
trainingCommand('learn', 'learn a model from past spans')
  .requiredOption('-o, --output <model>', 'the model file to write')
  .action(async (paths, options) => (await import('./learn.js')).learn(paths, options));

fileCommand('score', 'add attributes to spans, and write them as OTLP JSON lines')
  .option('--model <model>', 'a model file from learn')
  .option('-o, --output <file>', 'where to write; - is standard output', '-')
  .action(async (paths, options) => (await import('./score.js')).score(paths, options));

fileCommand('problems', 'list what went wrong in past runs, grouped by finding and tool, worst first')
  .option('--model <model>', 'a model file from learn; most findings need none')
  .option('--labels <csv>', 'outcomes, as rows of id,outcome')
  .option('--finding <name>', 'list only this finding, with all its runs, even those that count under another problem')
  .option('--url <url>', 'ask a running service, in place of files')
  .option('--cases <file>', "also write each problem's examples as transcripts, a line each; - is standard output")
  .option('--json', 'write the list as JSON')
  .action(async (paths, options) => (await import('./problems.js')).problems(paths, options));

command('mcp', 'answer a coding agent about problems, runs and releases, as an MCP server on standard input and output')
  .argument('[file...]', 'files or folders of spans, transcripts or sessions')
  .option('--url <url>', 'ask a running service, in place of files')
  .option('--model <model>', 'a model file from learn; most findings need none')
  .option('--labels <csv>', 'outcomes, as rows of id,outcome')
  .action(async (paths, options) => (await import('./mcp/server.js')).mcp(paths, options, version));

const rules = program.command('rules').description('suggest rules from a model, or try rules on past runs');

command('suggest', 'print the steps that nearly always came before a write, as rules in YAML', rules)
  .option('--model <model>', 'a model file from learn')
  .action(async (options) => (await import('./rules.js')).suggest(options));

fileCommand(
  'test',
  "count the past runs that each of the config's rules would have flagged; exits with 2 if one that alarms is broken",
  rules,
)
  .option('--json', 'write the counts as JSON')
  .action(async (paths, options) => (await import('./rules.js')).test(paths, options));

trainingCommand('evaluate', 'cross-validate a model on past spans, beside simple baselines')
  .option('--by-time', 'test each period on the ones before it')
  .option('--json', 'write the figures as JSON')
  .action(async (paths, options) => (await import('./evaluate.js')).evaluate(paths, options));

const format = new Option('--format <name>', 'the page, or only the machine (default: by the name of the output)');
trainingCommand('report', 'write a page that shows the machine, the riskiest runs, and what the alarm is worth')
  .option('--model <model>', 'a model file from learn; without it, one is learned and cross-validated')
  .option('--compare <model>', 'an earlier model file, to show what has changed')
  .option('--trace-url <template>', 'a link to a trace in your UI, with {trace_id} for its id')
  .addOption(format.choices(['html', 'mermaid', 'dot']))
  .requiredOption('-o, --output <file>', 'where to write; - is standard output')
  .action(async (paths, options) => (await import('./report.js')).report(paths, options));

command(
  'compare',
  'say whether a release behaves worse than the one before; exits with 2 if so, and 3 if it cannot tell',
)
  .argument(
    '[file...]',
    'the baseline and the candidate, each a file, folder or bucket; or any that hold both releases',
  )
  .option('--baseline <version>', 'the earlier release, where the files hold both')
  .option('--candidate <version>', 'the release to judge')
  .option('--labels <csv>', 'outcomes, as rows of id,outcome')
  .option('--group-by <attribute>', "an attribute that names a run's task; each task is compared with itself")
  .option('--model <model>', "a model file from learn, which knows the agent's writes and how it claims them")
  .option(
    '--fail-on <list>',
    'also exit with 2 on a rise in cost, or on a task that gains a finding or loses a write: cost,task-change',
    (list: string, earlier: string[] = []) => [...earlier, ...list.split(',').map((each) => each.trim())],
  )
  .option('--json', 'write the comparison as JSON')
  .addOption(new Option('--markdown', 'write it as Markdown, for a pull request').conflicts('json'))
  .option('-o, --output <file>', 'also write a page that draws both machines as one')
  .action(async (paths, options) => (await import('./compare.js')).compare(paths, options));

fileCommand('inspect', 'show which spans became which steps, and why the others did not')
  .option('--trace <id>', 'only this trace; the start of its id is enough')
  .option('--limit <count>', 'the most traces to show', Number, 50)
  .action(async (paths, options) => (await import('./inspect.js')).inspect(paths, options));

command('serve', 'score live OTLP traffic and send it on')
  .option('--listen <host:port>', 'where to listen (default: 127.0.0.1:4318)')
  .option('--listen-grpc <host:port>', 'where to take OTLP/gRPC too')
  .option('--export <url>', 'the OTLP base URL to send spans to, or - to print them (default: they are not sent on)')
  .option('--export-protocol <name>', 'http or grpc (default: http)')
  .option('--data-dir <dir>', 'where to keep state across restarts')
  .option('--model <model>', 'a model file from learn')
  .option('--brokers <list>', 'Kafka brokers, as host:port,host:port; makes this one of a group of workers')
  .action(async (options) => (await import('./serve.js')).serve(options));

serviceCommand('models', "list, pin, roll back or compare the service's model versions")
  .addArgument(new Argument('[action]').choices(['list', 'pin', 'unpin', 'rollback', 'diff']).default('list'))
  .argument('[version...]', 'for pin: one (default: the current); for diff: from and to (default: the last change)')
  .action(async (action, versions, options) => (await import('./operate.js')).models(action, versions, options));

serviceCommand('releases', "show the service's verdicts on your agents' releases, accept one, or undo that")
  .addArgument(new Argument('[action]').choices(['list', 'accept', 'unaccept']).default('list'))
  .argument('[version]', 'the release; once it is accepted, rebuilds learn from it')
  .option('--service <name>', 'only this service')
  .option('--environment <name>', 'only this environment; "" for none')
  .option('--llm <name>', 'only the release that this LLM began; "" for the version itself')
  .action(async (action, version, options) => (await import('./operate.js')).releases(action, version, options));

serviceCommand('labels', "give the service runs' outcomes")
  .argument('<csv>', 'rows of id,outcome')
  .action(async (path, options) => (await import('./operate.js')).labels(path, options));

serviceCommand('rebuild', 'have the service rebuild its model now')
  .option('--force', 'promote the candidate even if the gate refuses it')
  .action(async (options) => (await import('./operate.js')).rebuild(options));

serviceCommand('run', "show a run's state, risk, reason and workflow memory")
  .argument('<id>', 'a trace or conversation id')
  .action(async (id, options) => (await import('./operate.js')).run(id, options));

serviceCommand('delete', "erase a run, or all of a user's runs, from every store of the service")
  .argument('[id]', 'a trace or conversation id')
  .option('--user <id>', 'the user.id or enduser.id whose runs are to go')
  .option('--service <name>', 'only the runs of this service')
  .action(async (id, options) => (await import('./operate.js')).erase(id, options));

/** Runs the command that the arguments name. If it stopped early, gives the code with which to exit at once. */
export async function runCommand(args: string[]): Promise<number | undefined> {
  try {
    await program.parseAsync(args, { from: 'user' });
    return undefined;
  } catch (error) {
    // A reader such as `head` has had enough. A verdict in the exit code still stands.
    if ((error as NodeJS.ErrnoException).code === 'EPIPE') return Number(process.exitCode ?? 0);
    // Commander has already printed the help, the version or the mistake.
    if (error instanceof CommanderError) return error.exitCode;
    if (!(error instanceof InputError)) throw error;
    tell(`agent-fsm: ${error.message}`);
    return 1;
  }
}
