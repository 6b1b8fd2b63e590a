import type { VNode } from 'preact';
import type { CoverageList } from '../../insights/answers.js';
import type { Check } from '../../insights/coverage/checks.js';
import { describeUnjudged } from '../../insights/coverage/unjudged.js';
import { visible } from '../format.js';
import { useAnswer } from './api.js';

/** What the findings and rules could not judge, so that a short list of problems is not taken for good news. */
export function NotJudged({ checks }: { checks: Check[] }): VNode | null {
  const services = useAnswer<CoverageList>('coverage').data?.services;
  const all = describeUnjudged(checks, (name) => services?.find(({ service }) => service === name)?.instrumentations);
  if (checks.length === 0) return null;
  if (all.length === 0) return <p class="note">Every finding judged every run.</p>;
  return (
    <section class="unjudged">
      <h2>Not judged</h2>
      {all.map(({ service, what, fix }) => (
        <div class="missing">
          <b>{visible(service)}</b>
          {what.map((sentence) => (
            <p>{visible(sentence)}</p>
          ))}
          <p class="note">{fix}</p>
        </div>
      ))}
    </section>
  );
}
