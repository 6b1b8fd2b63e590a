import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import type { Config } from '../config/schema.js';
import type { Group } from '../learn/groups.js';
import { identityKey, identityName } from '../model/models.js';
import { ARROWS } from './graph.js';
import { html, Markup } from './markup.js';
import { evidenceSection, machineSection, runsSection } from './sections.js';
import type { Study, Subject } from './study.js';
import { verdictSection } from './verdict.js';

/** These keep a page under 5 MB, however many runs and agents there are. */
const MOST_AGENTS = 12;
const RUN_BYTES = 2_000_000;
const MOST_TRANSITIONS = 1800;

const asset = (name: string): string => readFileSync(new URL(name, import.meta.url), 'utf8');

/** The agents that get a section, busiest first, and the names of the rest. A model without runs is an agent too. */
export function chooseAgents(
  groups: readonly Group[],
  { models }: Subject,
  most = MOST_AGENTS,
): { shown: Group[]; others: string[] } {
  const used = new Set(groups.map(({ identity }) => models?.find(identity)?.key));
  const idle = (models?.all ?? []).filter(
    ({ key }) => !used.has(key) && !groups.some(({ identity }) => identityKey(identity) === key),
  );
  const all = [
    ...groups,
    ...idle.map(({ data: { service, environment, agent } }) => ({
      identity: { service, environment, agent },
      episodes: [],
    })),
  ];
  return { shown: all.slice(0, most), others: all.slice(most).map(({ identity }) => identityName(identity)) };
}

function agentSection(study: Study, index: number, agents: number, { alarm, learn }: Config): Markup {
  const { machine } = study;
  const transitions = machine.transitions.filter(({ rare }, i) => !rare || i < MOST_TRANSITIONS / Math.max(3, agents));
  const data = {
    states: machine.states.map(({ name }) => name),
    runs: study.riskiest.within(RUN_BYTES / agents),
    // Any other scheme could run as a script.
    traceUrl: /^https?:\/\//i.test(alarm.trace_url ?? '') ? alarm.trace_url : undefined,
  };
  return html`<section class="agent" id="agent-${index}"><h2>${study.name}</h2>${verdictSection(study, Boolean(learn.group_by))}
    <div class="explore">${machineSection({ ...study, machine: { ...machine, transitions } })}${runsSection(study, data)}</div>${evidenceSection(study)}</section>`;
}

/** One file that needs nothing else, and whose policy lets it fetch nothing. */
export function renderPage(studies: readonly Study[], others: readonly string[], config: Config): string {
  const script = asset('browser.js');
  const policy = `default-src 'none'; style-src 'unsafe-inline'; img-src data:; script-src 'sha256-${createHash('sha256').update(script).digest('base64')}'`;
  return html`<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="${policy}"><link rel="icon" href="data:,">
<title>agent-fsm report</title><style>${new Markup(asset('page.css'))}</style></head>
<body>${ARROWS}<header><h1>agent-fsm report, ${new Date().toISOString().slice(0, 16).replace('T', ' ')} UTC</h1>
${studies.length > 1 && html`<nav aria-label="Agents">${studies.map(({ name }, i) => html`<a href="#agent-${i}">${name}</a> `)}</nav>`}</header>
<main>${studies.map((study, i) => agentSection(study, i, studies.length, config))}
${studies.length === 0 && html`<p class="verdict">There is no model yet, and no run has finished. Send an agent's spans, and look again.</p>`}
${others.length > 0 && html`<p class="note">${others.length} agents with fewer runs are not shown: ${others.slice(0, 200).join(', ')}.</p>`}</main>
<script type="module">${new Markup(script)}</script></body></html>
`.source;
}
