import { createHash } from 'node:crypto';
import { type Release, releaseKey, releaseName } from '../../archive/registry-releases.js';
import { type ProblemFingerprint, problemKey } from '../../archive/triage.js';
import type { Config } from '../../config/schema.js';
import type { Problem } from '../../insights/problems/schema.js';
import { hashText } from '../../ml/random.js';
import { identityName } from '../../model/models.js';
import { addressOf, problemAddress, runAddress } from '../../ui/console/address.js';
import {
  errorText,
  linkTemplate,
  lossText,
  percent,
  problemName,
  relatedText,
  runsOf,
  traceLink,
  whole,
} from '../../ui/format.js';
import type { Alarm } from '../telemetry/observer.js';
import type { Rise } from './rises.js';

/** A notification, before it takes the format of where it goes. */
export interface Notice {
  /** The same for as long as it is about the same thing. */
  key: string;
  kind: 'problem' | 'rule' | 'release' | 'alarm';
  /** These tell it from any other in Alertmanager. */
  labels: { service: string } & Record<string, string | undefined>;
  title: string;
  lines: string[];
  links: { text: string; href: string }[];
  /** The body in the format `json`. Its `key` is that of this one message. */
  json: { key: string; examples?: string[]; run?: string } & Record<string, unknown>;
}

const TRACE_LINK = 'Open the trace';

export const digest = (text: string): string => createHash('sha256').update(text).digest('hex').slice(0, 16);

function linksTo({ notify, alarm }: Config, address: string, trace?: string): Notice['links'] {
  const template = linkTemplate(alarm.trace_url);
  return [
    ...(notify.console_url
      ? [{ text: 'Open the console', href: notify.console_url.replace(/\/?$/, '/') + address }]
      : []),
    ...(template && trace ? [{ text: TRACE_LINK, href: traceLink(template, trace) }] : []),
  ];
}

export const alarmNotice = (alarm: Alarm, config: Config): Notice => ({
  key: alarm.key,
  kind: 'alarm',
  labels: { service: alarm.service, run: alarm.run, rule: alarm.rule },
  title: `Alarm in ${alarm.agent}`,
  lines: [alarm.reason ?? '', `Run ${alarm.run}`],
  links: linksTo(config, runAddress({ ...alarm, id: alarm.run }, alarm), decodeURIComponent(alarm.traceId)),
  json: { ...alarm },
});

export const problemNoticeKey = (problem: ProblemFingerprint): string => `problem-${digest(problemKey(problem))}`;

const riseText = ({ from, to, hits, runs }: Rise): string =>
  `It rose from ${percent(from)} to ${percent(to)} of runs, and was in ${whole(hits)} of the latest ${whole(runs)}.`;

const examplesText = (examples: readonly string[]): string =>
  examples.length > 0 ? `Examples: ${examples.slice(0, 3).join(', ')}` : '';

/** With a `rise`, that is the news, and not an alarm. */
export function problemNotice(problem: Problem, returning: boolean, config: Config, rise?: Rise): Notice {
  const { service, environment, agent, finding, rule, tool, runs, share, reason, firstRelease, examples } = problem;
  const { errorClass, errorStatus, errorRuns, errorSince, related, agentAtFault, secondsLost } = problem;
  const [key, kind] = [problemNoticeKey(problem), rule === undefined || rise ? 'problem' : 'rule'] as const;
  const opening = kind === 'rule' ? 'Broken rule' : `${rise ? 'Rising' : returning ? 'Returning' : 'New'} problem`;
  const title = `${opening} in ${identityName(problem)}: ${problemName(problem)}`;
  // A link by name still finds runs that have since moved under another problem, so it is narrowed only where it must be.
  const match = problem.folded || tool === undefined ? 'problem' : undefined;
  const links = linksTo(config, problemAddress(problem, { match }), problem.exampleTraces[0]);
  const labels = { service, environment, agent, finding, rule, tool };
  const summary = rise ? riseText(rise) : errorText(problem);
  const lines = [
    summary,
    reason,
    relatedText(problem),
    `${runsOf(runs)} (${percent(share)}) so far${firstRelease ? `, first in release ${firstRelease}` : ''}.`,
    lossText(problem),
    examplesText(examples),
  ].flatMap((line) => line || []);
  const facts = {
    ...{ returning, runs, share, summary, reason, firstRelease, examples, link: links[0]?.href },
    ...{ errorClass, errorStatus, errorRuns, errorSince, related, agentAtFault, secondsLost },
    rise: rise && { from: rise.from, to: rise.to },
  };
  return {
    key,
    kind,
    labels,
    title,
    lines,
    links,
    json: { key: `${key}-${Date.now()}`, kind, title, ...labels, ...facts },
  };
}

/** The same notice if it names none of some runs, and else one without them. */
export function withoutExamples(notice: Notice, ids: ReadonlySet<string>): Notice {
  const { examples: all = [] } = notice.json;
  const examples = all.filter((id) => !ids.has(id));
  if (examples.length === all.length) return notice;
  const lines = notice.lines.flatMap((line) => (line === examplesText(all) ? examplesText(examples) || [] : line));
  const links = notice.links.filter(({ text }) => text !== TRACE_LINK);
  return { ...notice, lines, links, json: { ...notice.json, examples, link: links[0]?.href } };
}

/** Problems that are too many to announce one by one share a message with those of their rule, or else of their service. */
export const sharedNoticeKey = ({ service, rule }: ProblemFingerprint): string =>
  `problems-${digest(rule === undefined ? service : JSON.stringify([service, rule]))}`;

export function sharedNotice(problems: readonly Problem[], config: Config): Notice {
  const { service, rule } = problems[0]!;
  const [key, count] = [sharedNoticeKey(problems[0]!), whole(problems.length)];
  const title =
    rule === undefined
      ? `${count} more problems in ${service}`
      : `Broken rule in ${service}: rule ${rule}, in ${count} more ways`;
  const lines = problems.slice(0, 10).map((problem) => `${problemName(problem)}: ${runsOf(problem.runs)}`);
  const links = linksTo(config, addressOf('problems', { service, finding: rule && 'rule' }));
  const json = {
    key: `${key}-${Date.now()}`,
    kind: 'problems',
    title,
    service,
    rule,
    problems: lines,
    link: links[0]?.href,
  };
  // Alertmanager tells alerts apart by their labels.
  return { key, kind: rule === undefined ? 'problem' : 'rule', labels: { service, rule }, title, lines, links, json };
}

export function releaseFacts({ service, environment, version, llm, verdict, baseline, changes }: Release) {
  const agent = identityName({ service, environment });
  const what = changes.map((change) => change.what);
  return { agent, service, version, llm, baseline: releaseName(baseline!), verdict, changes: what };
}

export function releaseNotice(release: Release, config: Config): Notice {
  const { service, environment, version, llm } = release;
  const facts = releaseFacts(release);
  const worse = `Release ${releaseName(release)} is worse than ${facts.baseline}`;
  // Its first message ended with the acceptance, and a receiver would drop a second one with the same key.
  const key = `release-${hashText(releaseKey(release))}-${Math.round(release.unaccepted ?? release.since)}`;
  return {
    key,
    kind: 'release',
    labels: { service, environment, version, llm },
    title: `${facts.agent}: ${worse}`,
    lines: facts.changes.slice(0, 5),
    links: linksTo(config, addressOf('releases', { service, environment, version, llm })),
    json: { key, kind: 'release', reason: `${worse}. ${facts.changes[0]}`, ...facts },
  };
}
