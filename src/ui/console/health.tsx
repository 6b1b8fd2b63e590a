import type { VNode } from 'preact';
import type { CoverageList, Decision, ModelList } from '../../insights/answers.js';
import { Absent, Badge, Bullets, Explained } from '../components/text.js';
import { runsOf, timeOf, visible } from '../format.js';
import { getToken, useAnswer } from './api.js';
import { Rebuild } from './rebuild.js';
import { Loading, type ViewProps } from './view.js';

export function FirstSteps(): VNode {
  const url = location.origin + location.pathname.replace(/\/$/, '');
  return (
    <div class="card first-steps">
      <h3>No agent's run has come yet</h3>
      <p>Point your agent's OpenTelemetry exporter here, and run the agent once. This page then fills by itself.</p>
      <pre>OTEL_EXPORTER_OTLP_ENDPOINT={url}</pre>
      <p>Or add an exporter to your Collector's traces pipeline:</p>
      <pre>{`exporters:\n  otlphttp/agent-fsm:\n    endpoint: ${url}`}</pre>
      <p class="note">
        If spans are on their way and nothing shows, save some to a file: <code>agent-fsm inspect FILE</code> says which
        of them count as steps.
      </p>
    </div>
  );
}

type Service = CoverageList['services'][number];

const ServiceItem = ({ service, instrumentations, gaps, runs }: Service & { runs: number }): VNode => (
  <li>
    <h3>
      {visible(service)} <small>{visible([runsOf(runs), ...instrumentations].join(' · '))}</small>
    </h3>
    {gaps.length === 0 && <p>Nothing is seen to be missing from its spans.</p>}
    {gaps.map(({ what, costs, fix }) => (
      <div class="missing">
        <b>{visible(what)}</b>
        {costs.length > 0 && <p>It costs: {costs.join(', ')}.</p>}
        <p>{visible(fix)}</p>
      </div>
    ))}
  </li>
);

const Model = ({ name, runs, states, drift, readiness }: ModelList['agents'][number]): VNode => (
  <li>
    <h3>
      {visible(name)} <small>{`${runsOf(runs)} · ${states} states`}</small>{' '}
      {drift && <Badge tone="bad">drifting: {visible(drift)}</Badge>}
    </h3>
    <Bullets lines={readiness} />
  </li>
);

const toneOf = (result: string): string => (result === 'promoted' ? 'good' : result === 'waiting' ? 'plain' : 'bad');

const DecisionItem = ({ at, trigger, result, error, agents, leftOut = [] }: Decision): VNode => (
  <li>
    {timeOf(at)} <Badge tone={toneOf(result)}>{result}</Badge> <small>set off by: {trigger}</small>
    {error && <p>{visible(error)}</p>}
    {leftOut.map(({ service, release, worse, runs }) => (
      <p>
        {visible(
          `${service}: it left out ${runsOf(runs)} of release ${release}, which is ${worse ? 'worse' : 'undecided'}.`,
        )}
      </p>
    ))}
    {agents.map(({ agent, reason, checks }) => (
      <div>
        <Explained text={`${agent}: ${reason}.`} />
        {checks.length > 0 && (
          <details>
            <summary>Its {checks.length} checks</summary>
            {checks.map(({ name, passed, detail }) => (
              <p>
                <Badge tone={passed ? 'good' : 'worse'}>{passed ? 'passed' : 'failed'}</Badge>{' '}
                <Explained text={`${name}: ${detail}`} />
              </p>
            ))}
          </details>
        )}
      </div>
    ))}
  </li>
);

export const Health = ({ known }: ViewProps): VNode => (
  <>
    {known.services.length === 0 && <FirstSteps />}
    <h2>What we can see</h2>
    <Loading of={useAnswer<CoverageList>('coverage')}>
      {({ services, unanswered }) => (
        <>
          {unanswered && <p class="missing">No worker answered for the partitions {unanswered.join(', ')}.</p>}
          {services.length === 0 && <Absent>No agent's spans have come since the service started.</Absent>}
          <ul class="list">
            {services.map((each) => (
              <ServiceItem {...each} runs={known.services.find(({ service }) => service === each.service)?.runs ?? 0} />
            ))}
          </ul>
        </>
      )}
    </Loading>
    <Loading of={useAnswer<ModelList>('models')}>
      {({ current, pinned, agents, decisions }) => (
        <>
          <h2>Models</h2>
          {current ? (
            <form class="note" action="report" method="post" target="_blank" rel="noopener">
              <input type="hidden" name="token" value={getToken() ?? ''} />
              Version {current}
              {pinned && ', which is pinned'}. <button type="submit">The report</button> shows how well it does, and can
              take minutes to make.
            </form>
          ) : (
            <Absent>
              There is no model yet. Findings and rules need none, and one is learned once an agent has enough runs.
            </Absent>
          )}
          <ul class="list">{agents.map(Model)}</ul>
          <h2>The gate's decisions</h2>
          <p class="note">A rebuilt model is used only if it passes the gate: a test on runs that it has not seen.</p>
          <Rebuild access={known.access} />
          {decisions.length === 0 && <Absent>There has been no rebuild yet.</Absent>}
          <ul class="list">
            {decisions.map((each) => (
              <DecisionItem key={each.at} {...each} />
            ))}
          </ul>
        </>
      )}
    </Loading>
  </>
);
