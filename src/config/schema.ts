import { z } from 'zod';
import { agentSettingsSchema, findingsSchema, shareSchema, timeSchema } from './agent-settings.js';
import type { Declaration } from './declared.js';
import { expressionSchema } from './expression.js';
import { kafkaSchema } from './kafka.js';
import type { Keyring } from './keyring.js';
import { mappingSchema, ruleSchema } from './mapping.js';
import { hookUrl, notifySchema, withoutLogin } from './notify.js';
import { count, headersSchema, httpUrl, isAddress, MIB, seconds, section } from './parts.js';
import { pricesSchema } from './prices.js';
import { rulesSchema } from './rules.js';
import { clientTls, pemFile } from './tls.js';
import { tokensSchema } from './tokens.js';
import { tracesSchema } from './traces.js';

const address = z.string().refine(isAddress, 'expected HOST:PORT, such as 127.0.0.1:4318');
const phrases = (about: string) => z.array(z.string().min(1).toLowerCase()).default([]).describe(about);
const storageKey = z.string().regex(/\S/, 'expected a secret, such as the output of `openssl rand -hex 32`');
const windowSchema = z
  .strictObject({ from: timeSchema, to: timeSchema })
  .refine(({ from, to }) => !(Date.parse(from) > Date.parse(to)), '"from" is after "to"');

/** Every setting, with its default and meaning. docs/reference/configuration.md is generated from this. */
export const configSchema = section({
  listen: address
    .default('127.0.0.1:4318')
    .describe('Where `serve` listens. `0.0.0.0:4318` takes traffic from other machines.'),
  listen_grpc: address.optional().describe('Where `serve` also takes OTLP/gRPC, such as `127.0.0.1:4317`.'),
  tls: section({
    cert_file: pemFile('A certificate, in PEM. With it, both ports speak only TLS.'),
    key_file: pemFile('Its key.'),
    ca_file: pemFile('Authorities, in PEM. With them, senders of spans need a client certificate.'),
  }),
  ingest_token: z.string().min(1).optional().describe('A bearer token that senders of spans must give.'),
  data_dir: z
    .string()
    .optional()
    .describe('Where `serve` keeps its state. Without it, a restart forgets every run and all that was learned.'),
  model: z.string().optional().describe('A model file from `learn`. `serve` starts from it, and goes on learning.'),
  api_token: z
    .string()
    .min(1)
    .optional()
    .describe(
      'A bearer token that may read and change everything. Beyond loopback the API is closed without it or `tokens`. Commands that call a service send it.',
    ),
  tokens: tokensSchema,
  allowed_hosts: z
    .array(
      z.string().regex(/^(?:[\w.-]+|\[[\da-f:]+\])$/i, 'expected a host name without a port, such as fsm.example.com'),
    )
    .default([])
    .describe(
      'On loopback, the names besides `localhost` and IP addresses that the service answers to, such as a proxy uses.',
    ),
  log_level: z.enum(['debug', 'info', 'warn', 'error']).default('info').describe('The least level logged.'),
  hash_key: z
    .string()
    .default('agent-fsm')
    .describe(
      "The key for hashes and sketches of content. A model's word weights apply only under the one that it was learned with.",
    ),
  storage_key: storageKey
    .optional()
    .describe(
      'The secret that [seals what is derived from content](formats.md#the-storage-key). Without it, a random one is made at first use, in `$XDG_CONFIG_HOME/agent-fsm/key` (`~/.config` if that is unset).',
    ),
  earlier_storage_keys: z
    .preprocess((keys) => (typeof keys === 'string' ? [keys] : keys), z.array(storageKey))
    .default([])
    .describe(
      'Keys that open what was sealed before a [rotation](formats.md#changing-or-losing-the-key), and seal nothing.',
    ),
  export: section({
    url: z
      .string()
      .refine(
        (url) => url === '-' || httpUrl.safeParse(url).success,
        'expected an http or https URL, such as http://127.0.0.1:4318, or "-" for standard output',
      )
      .optional()
      .describe(
        'The OTLP base URL that spans go on to; `https` means TLS. `"-"` prints them, content included, to standard output as JSON lines. Without it they are scored and not sent on.',
      ),
    protocol: z.enum(['http', 'grpc']).default('http').describe('How to speak to it.'),
    path: z.string().startsWith('/').optional().describe('The whole HTTP path, where it does not end in `/v1/traces`.'),
    headers: headersSchema.default({}).describe('Headers for each export, such as an API key.'),
    tls: section(clientTls),
    encoding: z
      .enum(['same', 'protobuf', 'json'])
      .default('same')
      .describe('The encoding to export in. Converting is slower, and drops fields that OTLP does not define.'),
    compression: z.enum(['none', 'gzip']).default('none').describe('How exports are compressed.'),
    timeout_seconds: seconds(20, 'How long to wait for the destination before answering 504.'),
  }),
  traces: tracesSchema,
  kafka: kafkaSchema,
  runs: section({
    by: z
      .enum(['auto', 'trace', 'conversation'])
      .default('auto')
      .describe('What a run is. `auto`: a conversation where spans name one, else a trace.'),
    attribute: z
      .string()
      .optional()
      .describe('A span or resource attribute that names the run, in place of the usual conversation ids.'),
    idle_seconds: seconds(1800, 'A run closes after this long without a span.'),
    settle_seconds: seconds(30, 'A one-trace run closes this long after its top span.'),
    keep_seconds: seconds(600, 'A closed run is remembered this long, for retries and late spans.'),
  }),
  dialects: z.array(mappingSchema).default([]).describe('Your own span dialects, tried before the built-in ones.'),
  symbols: section({
    granularity: z
      .enum(['action', 'type', 'message'])
      .default('action')
      .describe('`action`: a symbol for each tool. `type`: one for all tools. `message`: a step for every message.'),
    rules: z.array(ruleSchema).default([]).describe('Your own symbols; the first rule that matches wins.'),
    shell_tools: z.array(z.string()).default([]).describe('More tools whose argument is a shell command.'),
  }),
  failures: z
    .array(z.strictObject({ tool: expressionSchema.optional(), result: expressionSchema }))
    .default([])
    .describe(
      "Results that mean failure, each as `{tool, result}`: regular expressions for the tool's name and its result.",
    ),
  tools: section({
    writes: z
      .array(z.string())
      .default([])
      .describe('Tools that change something, whatever their names. `*` stands for any text.'),
    reads: z.array(z.string()).default([]).describe('Tools that change nothing, whatever their names.'),
    write_verbs: z
      .array(z.string().toLowerCase())
      .default([])
      .describe("More verbs that make a tool's name that of a write."),
  }),
  phrases: section({
    done: phrases('More phrases with which a reply says that something was done, as in another language.'),
    failed: phrases('More phrases with which a reply owns up to a failure.'),
    filler: phrases("More words that say nothing of what a user's request is about."),
  }),
  findings: findingsSchema.describe(
    'What each finding does, by its name: `alarm`, `mark` or `off`. Without an entry, the model decides.',
  ),
  rules: rulesSchema.describe(
    'What no run may do, each as a `name` with `step`, an optional `when`, and `requires`, `at_most` or `not_after`; or with `max_steps`, `max_tokens` or `max_cost`.',
  ),
  prices: pricesSchema,
  loops: section({
    repeats: z.int().min(2).max(50).default(3).describe('How many times a cycle of calls must occur to be a loop.'),
    exempt: z.array(z.string()).default([]).describe('Tools or symbols that may repeat freely, such as a poll.'),
  }),
  alarm: section({
    false_alarms: shareSchema
      .default(0.05)
      .describe(
        'The share of good runs that may alarm; without labels, of all runs. It is fixed in a model when that is learned.',
      ),
    rule: z
      .enum(['budget', 'cycle_rate'])
      .default('budget')
      .describe("What raises the alarm. `cycle_rate` is the paper's monitor, which keeps to no budget."),
    cycle_rate: z
      .number()
      .min(0)
      .max(1)
      .default(0.778)
      .describe("The monitor's threshold; the paper gives 0.957 for few false alarms."),
    min_states: count(2, 'The distinct states that a run needs before the monitor looks at its cycle rate.'),
    same_state: count(5, 'The steps in a row in one state at which the monitor also fires.'),
    trace_url: withoutLogin(z.string().includes('{trace_id}'))
      .optional()
      .describe('A link to a trace in your UI, with `{trace_id}` for its id. Alarms carry it.'),
    webhook_url: hookUrl
      .optional()
      .describe(
        'Shorthand for one more target in `notify.to`, with the format `json` and the events `alarm` and `release`.',
      ),
  }),
  notify: notifySchema,
  declared: z
    .string()
    .min(1)
    .optional()
    .describe('A declared machine to hold runs to: a YAML file, or the preset `agent-workflow`.'),
  mirror: z
    .enum(['none', 'langfuse'])
    .default('none')
    .describe('Also writes the main attributes where that backend can filter on them.'),
  agents: z
    .array(agentSettingsSchema)
    .default([])
    .describe('A budget, findings, rules, exempt tools, a mute or a declared machine for single agents.'),
  outcomes: section({
    attribute: z.string().optional().describe("A span attribute that states its run's outcome."),
    evaluation: z
      .string()
      .optional()
      .describe('The only `gen_ai.evaluation.name` that states an outcome. Without it, any pass or fail label does.'),
    pass_score: z
      .number()
      .default(0.5)
      .describe('The least score of that evaluation that is a success, where it has no label.'),
  }),
  releases: section({
    attribute: z
      .string()
      .min(1)
      .default('service.version')
      .describe("The resource or span attribute that names a run's release, such as a prompt's version."),
    wait_seconds: seconds(86_400, 'How long rebuilds leave out a new release that has too few runs for a verdict.'),
    fail_on: z
      .array(z.enum(['cost', 'task-change']))
      .default([])
      .describe(
        'With `cost`, a release that costs over a quarter more is worse. `task-change` is only for `compare --group-by`.',
      ),
  }),
  archive: section({
    max_days: z.number().positive().default(30).describe('How long runs, their summaries and labels are kept.'),
    max_bytes: count(1024 * MIB, 'The room that they may take. The oldest go first.'),
  }),
  rebuild: section({
    enabled: z.boolean().default(true).describe('Whether `serve` rebuilds by itself. It always does on request.'),
    every_seconds: seconds(3600, 'The time between regular rebuilds.'),
    check_seconds: seconds(60, 'How often to look whether a rebuild is due.'),
    min_runs: z.int().min(20).default(100).describe('The runs that an agent needs for its first model.'),
    max_spans: count(150_000, 'Spans to train on: the newest runs, with labelled ones preferred.'),
    exclude: z.array(windowSchema).default([]).describe('Times to leave out, such as an outage, each as `{from, to}`.'),
    sources: z
      .array(z.string())
      .default([])
      .describe('Raw span archives to learn from too: folders, or `s3://bucket/prefix`.'),
    source_bytes: count(1024 * MIB, 'How much of their newest files each rebuild reads.'),
  }),
  learn: section({
    group_by: z
      .string()
      .optional()
      .describe("An attribute that names a run's task. Runs of one task are held out together."),
    min_labels: z
      .int()
      .min(2)
      .optional()
      .describe(
        'The successes, and the failures, needed before there is a `risk`. Without it, ten labels with two of each give a provisional one, and 20 of each a full one.',
      ),
    suspect_share: shareSchema
      .optional()
      .describe('The share of good runs that may be `run.suspect`. Without it, the same as `alarm.false_alarms`.'),
    words: z
      .boolean()
      .default(true)
      .describe(
        'Whether to keep hashed bits of the words in captured content, and to learn `risk` and claims of success from them.',
      ),
    classifier: z
      .enum(['extended', 'paper'])
      .default('extended')
      .describe('The features and classifier behind `risk`.'),
    max_context: z.int().min(1).max(4).default(4).describe('The most steps that next-step prediction may look back.'),
    set_coverage: shareSchema.default(0.9).describe('How often the prediction set should hold the next step.'),
    next_set: z
      .enum(['threshold', 'policy'])
      .default('threshold')
      .describe(
        'What makes the prediction set: one threshold that keeps `set_coverage`, or a learned abstention policy.',
      ),
    smoothing: z.number().positive().default(0.1).describe('The α added to every transition count.'),
    max_spans: count(
      250_000,
      'Spans to train on. Beyond this, whole runs are sampled, from the busiest services first.',
    ),
    max_symbols: count(200, 'Symbols in one model. Rarer ones count as unknown.'),
    max_agents: count(200, 'Models in one file. The agents with the fewest runs get none.'),
  }),
  limits: section({
    summaries: count(
      2_000_000,
      'Runs that the database keeps, for problems and the console. Each takes about 2 kB of disk, and the oldest go first.',
    ),
    request_bytes: count(64 * MIB, 'The largest request, before and after decompression. Larger ones get 413.'),
    inflight_bytes: count(
      256 * MIB,
      'Bytes received for all requests in progress, on both ports. Beyond this, requests get 503.',
    ),
    queue_seconds: seconds(1, 'A request that would wait longer than this to be scored gets 503.'),
    runs: count(100_000, 'Runs remembered. Beyond this, closed runs are forgotten early, then the longest idle.'),
    spans: count(500_000, 'Spans remembered, over all runs. Enforced in the same way.'),
    awake_spans: count(
      250_000,
      'Spans held ready for scoring, at about 2 kB each. Beyond this, the longest idle runs are packed away until their next span. A tenth is for runs that have never been packed.',
    ),
    waiting_logs: count(
      100_000,
      'Inputs, replies and evaluations from log records that wait for their span. Beyond this, those of the longest idle traces are dropped.',
    ),
    run_spans: count(10_000, "Spans in one run. Later steps get only `activity` and the run's alarm."),
  }),
}).refine(({ api_token, tokens }) => !tokens.some(({ token }) => token === api_token), {
  path: ['tokens'],
  error: 'one of them is the api_token, which may do everything; give it another',
});

export type Config = z.output<typeof configSchema> & {
  /** The machines that `declared` settings name, by that name. */
  declarations: Map<string, Declaration>;
  /** A service sets it at start, from `storage_key`. */
  keyring: Keyring;
};
