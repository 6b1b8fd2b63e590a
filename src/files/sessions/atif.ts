// Trajectories in Harbor's Agent Trajectory Interchange Format. A step is a message, with the calls in it and their results.
import { dirname, join } from 'node:path';
import { type JsonObject, object, objects, text } from '../../otlp/json-document.js';
import { DecodeError } from '../../otlp/limits.js';
import { idFrom } from '../drafts.js';
import { listed } from '../exports/exported.js';
import { Faults, isEmpty } from '../transcripts/faults.js';
import type { Part } from '../transcripts/parts.js';
import { blocksText } from '../transcripts/results.js';
import { statedTime, UNDATED } from '../transcripts/times.js';
import { added, type Usage, usageIn } from '../usage.js';
import { outcomeOfOutput } from './codex-results.js';
import { contentIn, contentReader, isInterruption, type LogFormat } from './reader.js';
import type { Reading } from './reading.js';
import { HALT, type Identity, Session } from './session.js';

const STEP_FIELD = /^(?:tool_calls|llm_call_count)$/;

/** ATIF has no field for a failure. Harbor keeps Claude Code's flag in `extra`. */
const isFlagged = ({ extra }: JsonObject): boolean =>
  Boolean(object(extra).tool_result_is_error ?? object(extra).is_error);

/** Results without an id answer the calls in order. A terminal gives one for all, and any beyond the calls is only said. */
function observe(session: Session, step: JsonObject, parts: readonly Part[], time: number): void {
  const results = objects(object(step.observation).results, 'results');
  const ids = parts.flatMap((part) => ('call' in part ? part.call.id! : []));
  const open = ids.filter((id) => !results.some(({ source_call_id }) => source_call_id === id));
  for (const result of results) {
    const [stated, content] = [text(result.source_call_id), blocksText(result.content)];
    const answered = stated ? [stated] : open.splice(0, results.length === 1 ? open.length : 1);
    const outcome = session.identity.service === 'codex' ? outcomeOfOutput(content) : { content, failed: false };
    const failed = outcome.failed || isFlagged(result) || isFlagged(step);
    for (const id of answered) session.answer({ id, name: '', ...outcome, failed }, time);
    // An agent whose commands are in its text is given their output in the user's role.
    if (answered.length === 0) session.addInput({ text: content }, time, step.source === 'agent' ? 'user' : 'system');
  }
}

/** A trajectory that another has named is its sub-agent or its continuation. Ids need not be unique. */
function identityOf(trajectory: JsonObject, reading: Reading, path: string, caller?: string): Identity {
  const { name, version } = object(trajectory.agent);
  const stated = text(trajectory.trajectory_id ?? trajectory.session_id);
  const id = stated && !reading.recall(stated) ? stated : [stated, idFrom(trajectory, 16)].filter(Boolean).join('-');
  const [called, continued] = [`calls ${path}`, `continues ${path}`].map((key) => reading.recall(key) && key);
  const parent = caller ?? called ?? continued;
  if (called) reading.noteSubagent(called, true);
  return { service: text(name) || 'atif', version: text(version), id, parent, subagent: Boolean(caller ?? called) };
}

class Trajectory {
  private readonly main: Session;
  /** Harbor puts the steps of Claude Code's sub-agents among their caller's. */
  private readonly sidechains = new Map<string, Session>();
  private readonly partsOf;
  private spent: Usage = {};
  /** Its totals cover other files too. */
  private partial: boolean;

  constructor(
    private readonly given: JsonObject,
    private readonly reading: Reading,
    private readonly path: string,
    caller?: string,
  ) {
    this.main = new Session(reading, identityOf(given, reading, path, caller));
    this.partial = Boolean(this.main.identity.parent && !this.main.identity.subagent);
    this.partsOf = contentReader(reading);
  }

  /** Gives the tokens that it has counted. */
  read(): Usage {
    const { given, main, reading } = this;
    if (!main.identity.subagent && main.isCopy(given)) return {};
    const [steps, faults] = [objects(given.steps, 'steps'), new Faults(reading.warn)];
    let time = steps.map(statedTime).find(Boolean) ?? UNDATED;
    for (const step of steps) {
      faults.position++;
      faults.toolFields(step, STEP_FIELD);
      if (!/^(?:system|user|agent)$/.test(text(step.source)))
        faults.unread('its "source" is not system, user or agent');
      if (step.source !== 'agent' && !isEmpty(step.tool_calls))
        faults.unread("a tool call is in a step that is not the agent's");
      time = statedTime(step) ?? time;
      this.step(step, faults.position, time);
    }
    for (const inner of objects(given.subagent_trajectories, 'subagent_trajectories'))
      this.spent = added(this.spent, new Trajectory(inner, reading, '', main.identity.id).read());
    if (!this.partial) this.spendRest(object(given.final_metrics));
    if (given.continued_trajectory_ref) {
      this.expect('continues', given.continued_trajectory_ref);
      main.endTurn(HALT.stopped);
    }
    // A trajectory is written when its run is over.
    for (const session of [...this.sidechains.values(), main]) {
      session.endTurn();
      session.finish(false);
    }
    return this.spent;
  }

  private step(step: JsonObject, position: number, time: number): void {
    const session = this.sessionOf(object(step.extra));
    const words = this.partsOf(step.message || (step.reasoning_content ? [] : ''));
    const said = contentIn(words);
    if (step.is_copied_context) {
      this.partial = true;
      session.resumes = !session.reply && !session.identity.parent;
      session.addInput(said, time);
      return;
    }
    const requests = objects(step.tool_calls, 'tool_calls');
    const calls = this.partsOf(
      requests.map(({ extra: _, ...call }, i) => ({ id: `${position}-${i}`, ...call, type: 'tool_call' })),
    );
    // Where the provider ran the tools, the words came after their results.
    const hosted =
      requests.length > 0 && requests.every(({ function_name }) => text(function_name).endsWith('_search_call'));
    if (isInterruption(said)) session.endTurn(HALT.stopped);
    // A step has only the time at which it began, so a pause after a call does not show that the agent had stopped.
    else if (step.source === 'user' && !session.reply?.calls.length) session.prompt(said, time);
    else if (step.source !== 'agent') session.addInput(said, time, text(step.source));
    else if (step.model_name !== '<synthetic>')
      this.reply(session, step, hosted ? calls.map((call) => ({ ...call, hosted })) : [...words, ...calls], time);
    else if (said.text.startsWith('API Error')) session.fail(said.text, time);
    observe(session, step, calls, time);
    if (hosted && said.text) session.say(step, words, time);
    const references = listed(object(step.observation).results).flatMap((result) =>
      listed(object(result).subagent_trajectory_ref),
    );
    for (const { trajectory_path: file } of references.map(object))
      if (file) {
        this.partial = true;
        this.reading.noteSubagent(this.expect('calls', file), false);
      }
  }

  private reply(session: Session, step: JsonObject, parts: Part[], time: number): void {
    const { cost_usd: cost, prompt_tokens, completion_tokens, cached_tokens, extra } = object(step.metrics);
    const tokens = usageIn({
      prompt_tokens,
      completion_tokens,
      cached_tokens,
      cache_write: object(extra).cache_creation_input_tokens,
    });
    session.model = text(step.model_name ?? object(this.given.agent).model_name);
    Object.assign(session.say(step, parts, time), { tokens, cost, finish: text(object(step.extra).stop_reason) });
    this.spent = added(this.spent, tokens);
  }

  /** Some agents state only totals, and some count calls that are no steps. */
  private spendRest({ total_prompt_tokens: input, total_completion_tokens: output }: JsonObject): void {
    const rest = { input: Number(input) - (this.spent.input ?? 0), output: Number(output) - (this.spent.output ?? 0) };
    if (!(rest.input >= 0 && rest.output >= 0 && rest.input + rest.output > 0)) return;
    this.main.spend(rest);
    this.spent = added(this.spent, rest);
  }

  private expect(relation: 'calls' | 'continues', file: unknown): string {
    const key = `${relation} ${join(dirname(this.path), text(file))}`;
    this.main.expect(key);
    return key;
  }

  private sessionOf({ is_sidechain, agent_id }: JsonObject): Session {
    const { main, sidechains } = this;
    if (!is_sidechain) return main;
    const id = text(agent_id) || `${main.identity.id}-sidechain`;
    if (!sidechains.has(id))
      sidechains.set(id, new Session(this.reading, { ...main.identity, id, parent: main.identity.id, subagent: true }));
    return sidechains.get(id)!;
  }
}

export const atif: LogFormat = {
  claims: ({ schema_version }) => /^ATIF/i.test(text(schema_version)),
  open: (reading, path) => ({
    read(trajectory) {
      if (!atif.claims(trajectory)) throw new DecodeError('expected another ATIF trajectory');
      new Trajectory(trajectory, reading, join(path)).read();
    },
    end() {},
  }),
};
