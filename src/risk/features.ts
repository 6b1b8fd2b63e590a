import { ALL_SIGNALS } from '../signals/fold.js';
import type { Feature, Signal } from '../signals/signal.js';
import type { SignalState } from '../signals/state.js';
import { visitsOf } from '../signals/visits.js';
import { spoken } from '../steps/symbols/symbols.js';

interface Column {
  signal: Signal;
  about: string;
  /** The state that it belongs to, or -1. */
  place: number;
  read(state: SignalState, place: number): number;
}

/** The features that the signals declare, by name: the paper's first, and those of single states last. */
export function featureTable(states: readonly string[], set: 'paper' | 'extended' = 'extended'): Map<string, Column> {
  const columnsOf = (kind: 'features' | 'stateFeatures', place: number, symbol = ''): [string, Column][] =>
    (set === 'paper' ? ['paper'] : ['paper', undefined]).flatMap((wanted) =>
      ALL_SIGNALS.flatMap((signal) =>
        Object.entries<Feature<[number]>>(signal[kind] ?? {})
          .filter(([, feature]) => feature[2] === wanted)
          .map(([name, [about, read]]): [string, Column] => [
            place < 0 ? name : `${name} of ${symbol}`,
            { signal, about: about.replace('{}', () => `“${spoken(symbol)}”`), place, read },
          ]),
      ),
    );
  return new Map([...columnsOf('features', -1), ...states.flatMap((each, i) => columnsOf('stateFeatures', i, each))]);
}

/** Reads the named features of a state, into one vector that the next reading overwrites. */
export function featureReader(
  names: readonly string[],
  states: readonly string[],
): (state: SignalState) => Float32Array {
  const table = featureTable(states);
  const columns = names.map((name, index) => ({ index, place: table.get(name)!.place, read: table.get(name)!.read }));
  const byPlace = [-1, ...states.keys()].map((place) => columns.filter((column) => column.place === place));
  const values = new Float32Array(names.length);
  return (state) => {
    values.fill(0);
    for (let place = -1; place < states.length; place++) {
      if (place >= 0 && visitsOf(state, place) === 0) continue;
      for (const { index, read } of byPlace[place + 1]!) values[index] = read(state, place);
    }
    return values;
  };
}
