import type { Target } from '../../config/notify.js';
import { visible } from '../../ui/format.js';
import type { Notice } from './notice.js';

/** A notice is `news` once. It is then `ongoing` until it is `over`. */
export type Stage = 'news' | 'ongoing' | 'over';

interface Format {
  stages: Stage[];
  /** Requests to one target at a time. With one, a resolve cannot overtake its trigger. */
  atOnce: number;
  /** The least time between two of them. Slack takes about one a second, and PagerDuty about 120 a minute. */
  gapMs: number;
  body(notice: Notice, stage: Stage, target: Target): unknown;
}

/** Alertmanager forgets alerts when it restarts, so its clients send them again this often. */
export const RESEND_MS = 60_000;

const cut = (text: string, most: number): string =>
  text.length > most ? `${text.slice(0, most - 1).toWellFormed()}…` : text;
const linesOf = ({ lines }: Notice): string => lines.map(visible).join('\n');

/** Slack reads mentions and links between angle brackets. */
const forSlack = (text: string): string =>
  text.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;');

/** Text from spans goes only where Slack reads no markup. A header takes 150 characters, and a section 3,000. */
function slack(notice: Notice): unknown {
  const plain = (text: string, most: number) => ({ type: 'plain_text', text: cut(text, most), emoji: false });
  const links = notice.links
    .map(({ text, href }) => `<${forSlack(href.replaceAll('|', '%7C'))}|${text}>`)
    .filter((link) => link.length < 1400);
  return {
    text: forSlack(visible(notice.title)),
    mrkdwn: false,
    blocks: [
      { type: 'header', text: plain(forSlack(visible(notice.title)), 150) },
      { type: 'section', text: plain(forSlack(linesOf(notice)), 3000) },
      ...(links.length > 0
        ? [{ type: 'section', text: { type: 'mrkdwn', text: links.join('  ·  '), verbatim: true } }]
        : []),
    ],
  };
}

/** Events API v2. A summary takes 1,024 characters. */
function pagerDuty(notice: Notice, stage: Stage, { routing_key }: Target): unknown {
  const { key: dedup_key, kind, labels, title, lines, links } = notice;
  if (stage === 'over') return { routing_key, dedup_key, event_action: 'resolve' };
  const payload = {
    summary: cut(visible(`${title}. ${lines[0]}`), 1024),
    source: visible(labels.service),
    severity: 'error',
    class: kind,
    custom_details: { ...labels, details: linesOf(notice) },
  };
  return { routing_key, dedup_key, event_action: 'trigger', payload, links, client: 'agent-fsm' };
}

const ALERT_NAMES = {
  problem: 'AgentProblem',
  rule: 'AgentRuleBroken',
  release: 'AgentReleaseWorse',
  alarm: 'AgentAlarm',
};

/**
 * API v2. An alert that is no longer sent ends by itself, as it does when Prometheus sends it. Alertmanager keeps the
 * earliest start that it is given, and without one it takes the end for the start.
 */
const alertmanager = (notice: Notice, stage: Stage): unknown => [
  {
    labels: { alertname: ALERT_NAMES[notice.kind], ...notice.labels },
    annotations: { summary: visible(notice.title), description: linesOf(notice) },
    startsAt: new Date().toISOString(),
    endsAt: new Date(Date.now() + (stage === 'over' ? 0 : 5 * RESEND_MS)).toISOString(),
    generatorURL: notice.links[0]?.href,
  },
];

export const FORMATS: Record<Target['format'], Format> = {
  json: { stages: ['news'], atOnce: 32, gapMs: 0, body: ({ json }) => json },
  slack: { stages: ['news'], atOnce: 1, gapMs: 1000, body: slack },
  pagerduty: { stages: ['news', 'over'], atOnce: 1, gapMs: 500, body: pagerDuty },
  alertmanager: { stages: ['news', 'ongoing', 'over'], atOnce: 1, gapMs: 0, body: alertmanager },
};
