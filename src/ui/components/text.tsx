import type { ComponentChildren, VNode } from 'preact';
import { traceLink, visible } from '../format.js';

const MEANINGS: Record<string, string> = {
  auroc: 'How often a failed run gets a higher risk than a good one. 0.5 is chance, and 1 is perfect.',
  bits: 'The unit of surprise. A step that had one chance in two is 1 bit, one in four 2 bits, and so on.',
  risk: "The model's estimate of the chance that the run fails, learned from this agent's labelled runs.",
  surprise: 'How unlikely a step was, going by what followed the same steps in past runs.',
  surprising: 'Unlikely, going by what followed the same steps in past runs.',
  fitness: "The share of a run's steps that follow a transition which the machine has.",
  'cycle rate': 'The share of steps so far that went back to a state which the run had already visited.',
  budget: 'The share of good runs that may raise the alarm.',
  'cap on steps': 'The simplest rival: stop any run that takes more steps than nearly all good runs do.',
  tracer: 'A published score of risk, from repetition and from results that do not match their calls.',
  'log-loss': 'How far the risks were from what then happened. Less is better.',
  provisional: 'It rests on few labels. It sorts runs, but is only a rough probability and raises no alarm.',
  'held-out': 'Runs that were set aside while the model learned, so as to test it fairly.',
  'five folds': 'The runs are dealt into five parts, and each part is judged by a model learned from the other four.',
};
/** These are common words too, so only a `Term` explains them. */
const FIGURES = {
  share: 'Its share of all the runs of this service and environment that the filters leave.',
  trend:
    'Whether its share of runs has risen or fallen by more than chance would explain. The line shows that share over time.',
  'wasted tokens': 'The tokens that its runs spent after the fault began.',
  'time lost': "How long the agent worked from where the fault began. Its user's time between turns is left out.",
  'first release': 'The release in which it was first seen, whatever the filters.',
  held: 'It is worse than its baseline and nobody has accepted it, so rebuilds do not learn from it.',
  accepted: 'A person has accepted it, whatever its verdict, so rebuilds learn from it.',
};
export type TermName = keyof typeof FIGURES;
const TERM =
  /\b(auroc|bits|risk|surprise|surprising|fitness|cycle rate|budget|cap on steps|tracer|log-loss|provisional|held-out|five folds)\b/i;

const Meaning = ({ of, children }: { of: string; children: ComponentChildren }): VNode => (
  // biome-ignore lint/a11y/noNoninteractiveTabindex: focus is what shows the meaning without a pointer
  <dfn tabIndex={0} data-meaning={of}>
    {children}
  </dfn>
);

export const Term = ({ name, children }: { name: TermName; children: ComponentChildren }): VNode => (
  <Meaning of={FIGURES[name]}>{children}</Meaning>
);

/** A text whose terms explain themselves, under the pointer, a finger or the keyboard's focus. */
export function Explained({ text }: { text: string }): VNode {
  const parts = visible(text)
    .split(TERM)
    .map((part, i) => (i % 2 === 1 ? <Meaning of={MEANINGS[part.toLowerCase()]!}>{part}</Meaning> : part));
  return <>{parts}</>;
}

export const Paragraph = ({ text, kind }: { text: string; kind?: string }): VNode => (
  <p class={kind}>
    <Explained text={text} />
  </p>
);

export const Note = ({ text }: { text: string }): VNode => <Paragraph kind="note" text={text} />;

export const Bullets = ({ lines }: { lines: string[] }): VNode => (
  <ul>
    {lines.map((line) => (
      <li>
        <Explained text={line} />
      </li>
    ))}
  </ul>
);

export const Absent = ({ children }: { children: ComponentChildren }): VNode => <p class="absent">{children}</p>;

export const Badge = ({ tone, children }: { tone: string; children: ComponentChildren }): VNode => (
  <span class={`badge ${tone}`}>{children}</span>
);

export const TraceLink = ({ trace, template }: { trace: string; template: string | undefined }): VNode =>
  template ? (
    <a href={traceLink(template, trace)} target="_blank" rel="noreferrer">
      Open the trace
    </a>
  ) : (
    <small>Trace {visible(trace)}</small>
  );

export const Table = ({ head, rows }: { head: string[]; rows: ComponentChildren[][] }): VNode => (
  // biome-ignore lint/a11y/noNoninteractiveTabindex: a keyboard must be able to scroll it
  <div class="scroll" tabIndex={0}>
    <table>
      <thead>
        <tr>
          {head.map((cell) => (
            <th scope="col">{cell}</th>
          ))}
        </tr>
      </thead>
      <tbody>
        {rows.map((row) => (
          <tr>
            {row.map((cell) => (
              <td>{typeof cell === 'string' ? visible(cell) : cell}</td>
            ))}
          </tr>
        ))}
      </tbody>
    </table>
  </div>
);

const TONES: Record<string, string> = { worse: 'worse', better: 'good', changed: 'bad' };
export const toneOfChange = (direction = ''): string => TONES[direction] ?? 'plain';

type Change = { direction?: string | undefined; text: string; details: ComponentChildren[] };

/** How one release differs from another. */
export const Changes = ({ items }: { items: Change[] }): VNode => (
  <ul class="changes">
    {items.map(({ direction, text, details }) => (
      <li class={toneOfChange(direction)}>
        {direction && <b>{direction}: </b>}
        {visible(text)}
        {details.map((detail) => (
          <small>{typeof detail === 'string' ? visible(detail) : detail}</small>
        ))}
      </li>
    ))}
  </ul>
);
