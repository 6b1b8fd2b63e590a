import type { VNode } from 'preact';
import type { PackedRun } from '../../archive/packed-run.js';
import type { Registry } from '../../archive/registry.js';
import type { Config } from '../../config/schema.js';
import { identityKey, identityName } from '../../model/models.js';
import { parseRunKey } from '../../runlog/run-key.js';
import { episodesOf } from '../../training/episodes.js';
import { type Group, groupEpisodes } from '../../training/groups.js';
import { asset } from '../assets.js';
import { documentOf } from '../components/document.js';
import { Machine } from '../components/machine.js';
import { Absent } from '../components/text.js';
import { linkTemplate, visible } from '../format.js';
import { draw } from '../picture/drawing.js';
import type { Drawing } from '../picture/lines.js';
import { Cards } from './cards.js';
import { pictureOf } from './machine.js';
import { jsonForPage, type ReportedRun } from './runs.js';
import { type Study, type Subject, studyAgent } from './study.js';
import { Verdict } from './verdict.js';

/** These keep a page under 5 MB, however many runs and agents there are. */
const MAX_AGENTS = 12;
const RUN_BYTES = 2_000_000;
const MAX_TRANSITIONS = 1800;

/** The agents that get a section, busiest first, and the names of the rest. A model without runs is an agent too. */
export function chooseAgents(
  groups: readonly Group[],
  { models }: Subject,
  most = MAX_AGENTS,
): { shown: Group[]; others: string[] } {
  const used = new Set(groups.map(({ identity }) => models?.find(identity)?.key));
  const idle = (models?.all ?? []).filter(
    ({ key }) => !used.has(key) && !groups.some(({ identity }) => identityKey(identity) === key),
  );
  const identities = idle.map(({ data: { service, environment, agent } }) => ({ service, environment, agent }));
  const all = [...groups, ...identities.map((identity) => ({ identity, episodes: [] }))];
  return { shown: all.slice(0, most), others: all.slice(most).map(({ identity }) => identityName(identity)) };
}

/** What the page's script is given of one agent. */
export interface AgentData {
  drawing: Drawing;
  runs: ReportedRun[];
  /** Which runs those are. */
  about: string;
  traceUrl: string | undefined;
}

function agentSection(study: Study, index: number, agents: number, { alarm, learn }: Config): VNode {
  const { machine } = study;
  const transitions = machine.transitions.filter(({ rare }, i) => !rare || i < MAX_TRANSITIONS / Math.max(3, agents));
  const drawing = draw(pictureOf({ ...machine, transitions }));
  const data: AgentData = {
    drawing,
    ...study.riskiest.within(RUN_BYTES / agents),
    traceUrl: linkTemplate(alarm.trace_url),
  };
  return (
    <section class="agent" id={`agent-${index}`}>
      <h2>{visible(study.name)}</h2>
      <Verdict study={study} grouped={Boolean(learn.group_by)} />
      <div class="explorer">
        <div class="explore">
          <Absent>
            {data.runs.length > 0 ? 'Stepping through the runs needs JavaScript.' : 'There are no runs to show.'}
          </Absent>
          <Machine drawing={drawing} />
        </div>
      </div>
      {data.runs.length > 0 && (
        <script type="application/json" dangerouslySetInnerHTML={{ __html: jsonForPage(data) }} />
      )}
      <Cards study={study} />
    </section>
  );
}

export function renderPage(studies: readonly Study[], others: readonly string[], config: Config): string {
  const body = (
    <>
      <header>
        <h1>agent-fsm report, {new Date().toISOString().slice(0, 16).replace('T', ' ')} UTC</h1>
        {studies.length > 1 && (
          <nav aria-label="Agents">
            {studies.map(({ name }, i) => (
              <a href={`#agent-${i}`}>{visible(name)}</a>
            ))}
          </nav>
        )}
      </header>
      <main>
        {studies.map((study, i) => agentSection(study, i, studies.length, config))}
        {studies.length === 0 && (
          <p class="verdict">There is no model yet, and no run has finished. Send an agent's spans, and look again.</p>
        )}
        {others.length > 0 && (
          <p class="note">
            {others.length} agents with fewer runs are not shown: {visible(others.slice(0, 200).join(', '))}.
          </p>
        )}
      </main>
    </>
  );
  return documentOf('agent-fsm report', body, asset('report.js'));
}

/** The page for a service's current models, beside the version before, on the runs of its archive. It has only the services that are `wanted`. */
export function reportOnCurrent(
  registry: Registry,
  runs: readonly PackedRun[],
  config: Config,
  wanted: (service: string) => boolean,
): string {
  const [{ versions }, current] = [registry.state, registry.current?.version];
  const [before, now] = [registry.before(current), versions.find(({ version }) => version === current)];
  const earlier = registry.find(before)?.only(wanted);
  const subject = { models: registry.current?.only(wanted), earlier, madeAt: now && Date.parse(now.at) };
  const own = runs.filter(({ key }) => wanted(parseRunKey(key).service));
  const { shown, others } = chooseAgents(groupEpisodes(episodesOf(own, config)), subject);
  const studies = shown.map((group) => studyAgent(group, subject, config));
  return renderPage(studies, others, config);
}
