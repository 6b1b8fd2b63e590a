import type { ComponentChildren, VNode } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import type { ChatMessage, Conversation, Mark } from '../../conversation/schema.js';
import type { RunView } from '../../insights/runs/views.js';
import { groupBy } from '../../ml/collections.js';
import { Absent, Badge } from '../components/text.js';
import { problemName, visible, whole } from '../format.js';
import { Action } from './action.js';
import { useOnce } from './api.js';

/** The service gives up on a conversation before this. */
const TIMEOUT_SECONDS = 30;
const SHOWN = { system: 200, user: 1200, assistant: 1200, tool: 500 };

const lines = (text: string): string => text.replace(/[^\n\r\t]+/g, visible);

function highlighted(text: string, [quote, ...others]: readonly string[]): ComponentChildren {
  if (quote === undefined) return lines(text);
  return text.split(quote).map((part, i) => [i > 0 && <mark>{lines(quote)}</mark>, highlighted(part, others)]);
}

/** A long text is folded, unless that would hide its evidence. */
function Text({ text, most, marks }: { text: string; most: number; marks: Mark[] }): VNode {
  const quotes = marks
    .flatMap((mark) => mark.quotes)
    .filter(Boolean)
    .sort((a, b) => b.length - a.length);
  const [unfolded, setUnfolded] = useState(false);
  const folded = !unfolded && text.length > most && quotes.length === 0;
  return (
    <>
      <div class="text">{folded ? `${lines(text.slice(0, most))}…` : highlighted(text, quotes)}</div>
      {folded && <Action act={() => setUnfolded(true)}>Show all {whole(text.length)} characters</Action>}
    </>
  );
}

interface PartProps {
  heading: string;
  step: number | undefined;
  failed?: boolean;
  marks: Mark[];
  /** The step that the page is at. */
  current: number;
  children: ComponentChildren;
}

const Part = ({ heading, step, failed, marks, current, children }: PartProps): VNode => (
  <div class={marks.length > 0 ? 'part evidence' : 'part'} aria-current={step === current ? 'step' : undefined}>
    <small>
      {step !== undefined && `Step ${step} · `}
      {visible(heading)}
    </small>{' '}
    {failed && <Badge tone="worse">failed</Badge>}
    {[...new Set(marks.map(({ what }) => what))].map((what) => (
      <Badge tone="bad">{what}</Badge>
    ))}
    {children}
  </div>
);

function Message({ message, marks, current }: { message: ChatMessage; marks: Mark[]; current: number }): VNode {
  const { role, content, tool_calls = [], name, error, step, agent } = message;
  const marksAt = (call?: number): Mark[] => marks.filter((mark) => mark.call === call);
  const speaker = agent ? `Agent ${agent}` : 'Agent';
  const heading = { system: 'Instructions', user: 'User', assistant: speaker, tool: `${name} returned` }[role];
  const text = [content, error !== true && error].filter(Boolean).join('\n');
  return (
    <li class={role}>
      {(text || tool_calls.length === 0) && (
        <Part heading={heading} step={step} failed={Boolean(error)} marks={marksAt()} current={current}>
          {text ? (
            <Text text={text} most={SHOWN[role]} marks={marksAt()} />
          ) : (
            <Absent>{content === null ? 'Its text was not captured.' : 'It is empty.'}</Absent>
          )}
        </Part>
      )}
      {tool_calls.map(({ function: call, step }, i) => (
        <Part heading={`${speaker} calls ${call.name}`} step={step} marks={marksAt(i)} current={current}>
          {call.arguments !== undefined && (
            <code>
              <Text text={call.arguments} most={SHOWN.tool} marks={marksAt(i)} />
            </code>
          )}
        </Part>
      ))}
    </li>
  );
}

interface Props {
  run: RunView;
  step: number;
  /** Without it no finding is shown, since that would sway whoever labels the run. */
  onStep?: ((step: number) => void) | undefined;
}

function Messages({ conversation, step, onStep }: Omit<Props, 'run'> & { conversation: Conversation }): VNode {
  const list = useRef<HTMLOListElement>(null);
  const evidence = onStep ? conversation.evidence : [];
  const marks = groupBy(
    evidence.flatMap((each) => each.marks),
    ({ message }) => message,
  );
  useEffect(() => {
    const box = list.current!;
    const item = ['[aria-current] mark', '[aria-current]']
      .map((each) => box.querySelector<HTMLElement>(each))
      .find(Boolean);
    // What led up to a step stays in view above it.
    if (item) box.scrollTop = item.offsetTop - 0.6 * box.clientHeight;
  }, [step, conversation]);
  return (
    <>
      {evidence.map((each) => (
        <p class="found">
          <Action act={each.step ? () => onStep!(each.step!) : undefined}>
            {visible(problemName(each))}
            {each.step && ` at step ${each.step}`}
          </Action>{' '}
          {visible(each.reason)}
          {each.marks.length === 0 && <small> Its step is not among the messages below.</small>}
        </p>
      ))}
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: a keyboard must be able to scroll it */}
      <ol class="messages" ref={list} tabIndex={0} aria-label="The conversation">
        {conversation.messages.map((message, i) => (
          <Message message={message} marks={marks.get(i) ?? []} current={step} />
        ))}
      </ol>
    </>
  );
}

function Fetched({ run: { id, service, environment, steps }, ...rest }: Props): VNode {
  const [tries, setTries] = useState(0);
  const route = `conversation/${encodeURIComponent(id)}`;
  const { data, error } = useOnce<Conversation>(route, { service, environment }, `${steps} ${tries}`, TIMEOUT_SECONDS);
  const notes = [...(error ? [`The conversation cannot be fetched: ${error}.`] : []), ...(data?.missing ?? [])];
  return (
    <section class="conversation">
      {notes.length > 0 && (
        <div class="missing" role="status">
          {notes.map((note) => (
            <p>{visible(note)}</p>
          ))}
          <Action act={() => setTries(tries + 1)}>Fetch it again</Action>
        </div>
      )}
      {data ? <Messages conversation={data} {...rest} /> : !error && <Absent>Fetching the conversation…</Absent>}
    </section>
  );
}

export const ConversationOf = ({ available, ...props }: Props & { available: boolean }): VNode =>
  available ? (
    <Fetched {...props} />
  ) : (
    <p class="note conversation">
      To read the conversation here, set <code>traces.api</code> to <code>jaeger</code> or <code>tempo</code>, and{' '}
      <code>traces.url</code> to its address. It is then fetched when you open a run, and is never stored.
    </p>
  );
