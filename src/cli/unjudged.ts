import type { Check } from '../insights/coverage/checks.js';
import { describeUnjudged } from '../insights/coverage/unjudged.js';
import { oneLine } from './terminal.js';

const SHOWN = 20;

/** The paragraphs with which a command closes: what it could not judge, and what would mend that. */
export function unjudgedText(
  checks: readonly Check[],
  instrumentationsOf: Parameters<typeof describeUnjudged>[1],
): string[] {
  const all = describeUnjudged(checks, instrumentationsOf);
  const several = checks.some(({ service }) => service !== checks[0]!.service);
  const paragraphs = all
    .slice(0, SHOWN)
    .map(({ service, what, fix }) =>
      [...what.map((line) => (several ? `In ${service}, ${line}` : line)), `   ${fix}`].map(oneLine).join('\n'),
    );
  return all.length > SHOWN
    ? [...paragraphs, `${all.length - SHOWN} more reasons are not shown. Add --json to list them.`]
    : paragraphs;
}
