// What the views share.
import type { ComponentChildren, VNode } from 'preact';
import type { ServiceList } from '../../insights/runs/views.js';
import { Absent } from '../components/text.js';
import { amend } from '../components/use-address.js';
import { visible } from '../format.js';
import { addressOf, type Params } from './address.js';
import type { Loaded } from './api.js';

export interface ViewProps {
  view: string;
  params: Params;
  known: ServiceList;
}

type LoadingProps<Answer> = { of: Loaded<Answer>; children(data: Answer): ComponentChildren };

export function Loading<Answer>({ of, children }: LoadingProps<Answer>): VNode {
  return (
    <>
      {of.error && (
        <p class="missing" role="alert">
          {of.data
            ? `This is from ${new Date(of.at!).toLocaleTimeString('en-GB')}, and may be out of date`
            : 'This cannot be shown'}
          : {visible(of.error)}.
        </p>
      )}
      {of.data ? (
        <div aria-busy={Boolean(of.waiting)}>{children(of.data)}</div>
      ) : (
        !of.error && <Absent>Loading…</Absent>
      )}
    </>
  );
}

export const nameOf = ({ service, agent, environment }: Params): string =>
  visible(`${service}${agent ? `/${agent}` : ''}${environment ? ` (${environment})` : ''}`);

interface ChoiceProps extends Pick<ViewProps, 'view' | 'params'> {
  name: string;
  label: string;
  /** Each value, with its text. */
  options: [string, string][];
  /** The settings that make no sense once this one changes. */
  clears?: string[];
}

export function Choice({ view, params, name, label, options, clears = [] }: ChoiceProps): VNode {
  const value = params[name] ?? '';
  const all = options.some(([each]) => each === value) ? options : [...options, [value, value]];
  const cleared = Object.fromEntries(['cursor', ...clears].map((each) => [each, '']));
  const choose = (chosen: string): void => {
    location.hash = addressOf(view, { ...params, ...cleared, [name]: chosen });
  };
  return (
    <label>
      {label}
      <select name={name} value={value} onChange={({ currentTarget }) => choose(currentTarget.value)}>
        {all.map(([each, text]) => (
          <option value={each}>{visible(text!)}</option>
        ))}
      </select>
    </label>
  );
}

/** Lengthens a list, by setting the parameter with this name. */
export const ShowMore = ({ view, params, name, count }: ViewProps & { name: string; count: number }): VNode => (
  <button type="button" onClick={() => amend(view, { ...params, [name]: String(count) })}>
    Show more
  </button>
);

export const anyOf = (values: readonly string[]): [string, string][] => [
  ['', 'All'],
  ...[...new Set(values)].map((value): [string, string] => [value, value]),
];

// biome-ignore format: a table
const TIMES: [string, string][] = [['', 'All that is kept'], ['1', 'Last hour'], ['24', 'Last day'], ['168', 'Last week']];

/** The filters that an address can hold beside those that every view has a control for. */
const OTHERS = {
  ...{ environment: 'Environment', from: 'From', to: 'To', q: 'Search', user: 'User' },
  ...{ errorClass: 'Error', label: 'Label', feedback: 'Feedback' },
};

interface FiltersProps extends ViewProps {
  /** The names of the filters that its `children` control. */
  own?: string[];
  /** More that this view obeys, with their labels. */
  more?: Record<string, string>;
  children?: ComponentChildren;
}

/** Each filter that is in force and has no control, as a link that removes it. */
function InForce({ view, params, own = [], more }: FiltersProps): VNode | null {
  const all = Object.entries({ ...OTHERS, ...more }).filter(([name]) => params[name] && !own.includes(name));
  if (all.length === 0) return null;
  const without = (name: string): string => {
    const match = ['environment', 'agent', 'rule', 'tool'].includes(name) ? '' : params.match;
    return addressOf(view, { ...params, match, [name]: '', cursor: '' });
  };
  return (
    <p class="in-force note">
      Also filtered by:{' '}
      {all.map(([name, label]) => (
        <a class="badge plain" href={without(name)} title="Remove this filter">
          {name === 'match' || name === 'cursor' ? label : `${label}: ${visible(params[name]!)}`} ✕
        </a>
      ))}
    </p>
  );
}

export function Filters(props: FiltersProps): VNode {
  const { view, params, known, children } = props;
  const releases = known.services.flatMap(({ service, releases }) =>
    service === (params.service ?? service) ? releases : [],
  );
  const place = { view, params };
  return (
    <>
      <div class="filters">
        {children}
        <Choice
          {...place}
          name="service"
          label="Service"
          options={anyOf(known.services.map(({ service }) => service))}
          clears={['release', 'environment', 'agent', 'match']}
        />
        <Choice
          {...place}
          name="finding"
          label="Finding"
          options={anyOf(known.findings)}
          clears={['rule', 'tool', 'agent', 'match']}
        />
        <Choice {...place} name="release" label="Release" options={anyOf(releases)} />
        <Choice {...place} name="hours" label="Time" options={TIMES} />
      </div>
      <InForce {...props} />
    </>
  );
}
