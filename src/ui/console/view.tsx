// What the views share.
import type { ComponentChildren, VNode } from 'preact';
import type { ServiceList } from '../../insights/run-views.js';
import { Absent } from '../components/text.js';
import { visible } from '../format.js';
import { addressOf, type Params } from './address.js';
import type { Loaded } from './api.js';

export interface ViewProps {
  view: string;
  params: Params;
  known: ServiceList;
}

export function Loading<Answer>({
  of,
  children,
}: {
  of: Loaded<Answer>;
  children(data: Answer): ComponentChildren;
}): VNode {
  return (
    <>
      {of.error && (
        <p class="missing" role="alert">
          {of.data ? 'This may be out of date' : 'This cannot be shown'}: {visible(of.error)}.
        </p>
      )}
      {of.data ? children(of.data) : !of.error && <Absent>Loading…</Absent>}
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
  const choose = (chosen: string): void => {
    location.hash = addressOf(view, {
      ...params,
      cursor: '',
      ...Object.fromEntries(clears.map((each) => [each, ''])),
      [name]: chosen,
    });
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

export const anyOf = (values: readonly string[]): [string, string][] => [
  ['', 'All'],
  ...[...new Set(values)].map((value): [string, string] => [value, value]),
];

// biome-ignore format: a table
const TIMES: [string, string][] = [['', 'All that is kept'], ['1', 'Last hour'], ['24', 'Last day'], ['168', 'Last week']];

export function Filters({ view, params, known, children }: ViewProps & { children?: ComponentChildren }): VNode {
  const releases = known.services.flatMap(({ service, releases }) =>
    service === (params.service ?? service) ? releases : [],
  );
  const place = { view, params };
  return (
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
  );
}
