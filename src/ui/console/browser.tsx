// The console's script.
import { type FunctionComponent, render, type VNode } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import type { ServiceList } from '../../insights/runs/views.js';
import { Arrows } from '../components/machine.js';
import { useAddress } from '../components/use-address.js';
import { visible } from '../format.js';
import { addressOf } from './address.js';
import { getToken, setToken, useAnswer, useApiEvent } from './api.js';
import { FirstSteps, Health } from './health.js';
import { Labelling } from './labelling.js';
import { Problems } from './problems.js';
import { Releases } from './releases.js';
import { Run } from './run.js';
import { Runs } from './runs.js';
import { keepScrollPositions } from './scroll.js';
import { Loading, type ViewProps } from './view.js';

const VIEWS = new Map<string, [title: string, FunctionComponent<ViewProps>]>([
  ['problems', ['Problems', Problems]],
  ['runs', ['Runs', Runs]],
  ['run', ['Run', Run]],
  ['releases', ['Releases', Releases]],
  ['labelling', ['Labelling', Labelling]],
  ['health', ['Set-up and health', Health]],
]);

/** How long the message about a change that failed stays, unless the page changes or another one works. */
const FAILURE_MS = 12_000;

function Pages(): VNode {
  const { view: given, params } = useAddress();
  const view = VIEWS.has(given) ? given : 'problems';
  const [title, View] = VIEWS.get(view)!;
  const services = useAnswer<ServiceList>('services');
  const access = services.data?.access;
  const [failure, setFailure] = useState<string>();
  useApiEvent('failed', setFailure);
  useApiEvent('changed', setFailure);
  const page = view === 'run' ? `${params.id} ${params.service} ${params.environment}` : view;
  useEffect(() => {
    const timer = setTimeout(() => setFailure(undefined), FAILURE_MS);
    return () => clearTimeout(timer);
  }, [failure]);
  const heading = useRef<HTMLHeadingElement>(null);
  useEffect(() => {
    setFailure(undefined);
    document.title = `${title} · agent-fsm`;
    heading.current!.focus({ preventScroll: true });
  }, [page]);
  const forget = (): void => {
    setToken(undefined);
    location.reload();
  };
  return (
    <>
      <header class="bar">
        <b>agent-fsm</b>
        <nav aria-label="Views">
          {[...VIEWS].map(
            ([name, [text]]) =>
              name !== 'run' && (
                <a
                  href={addressOf(name, { service: name === 'health' ? '' : params.service })}
                  aria-current={name === view ? 'page' : undefined}
                >
                  {text}
                </a>
              ),
          )}
        </nav>
        {access && (access.role === 'read' || access.services) && (
          <small>
            {access.role === 'read' ? 'Read only' : 'Read and write'}
            {access.services && `: ${visible(access.services.join(', '))}`}
          </small>
        )}
        {getToken() && (
          <button type="button" onClick={forget}>
            Forget the token
          </button>
        )}
      </header>
      <main>
        <h1 ref={heading} tabIndex={-1}>
          {title}
        </h1>
        {failure && (
          <p class="missing failure" role="alert">
            That was not confirmed: {visible(failure)}.
          </p>
        )}
        <Loading of={services}>
          {(known) =>
            known.services.length > 0 || view === 'health' ? (
              <View key={page} view={view} params={params} known={known} />
            ) : (
              <FirstSteps />
            )
          }
        </Loading>
      </main>
    </>
  );
}

function Console(): VNode {
  const [refusal, setRefusal] = useState<string>();
  useApiEvent('locked', (why = 'the token was refused') => setRefusal(why));
  if (refusal === undefined) return <Pages />;
  const unlock = (event: SubmitEvent): void => {
    event.preventDefault();
    setToken(String(new FormData(event.currentTarget as HTMLFormElement).get('token')).trim());
    setRefusal(undefined);
  };
  return (
    <main>
      <h1>agent-fsm</h1>
      <form class="filters" onSubmit={unlock}>
        <label class="wide">
          A token for this service
          <input
            type="password"
            name="token"
            autoComplete="current-password"
            required
            pattern="[ -~]+"
            ref={(input) => input?.focus()}
          />
        </label>
        <button type="submit">Open the console</button>
      </form>
      <p class="note">This browser keeps it until you choose to forget it.</p>
      <p class={getToken() ? 'missing' : 'note'} role="alert">
        The service said: {refusal}.
      </p>
    </main>
  );
}

keepScrollPositions();
render(
  <>
    <Arrows />
    <Console />
  </>,
  document.body,
);
