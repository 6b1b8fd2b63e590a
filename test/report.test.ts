import { expect, test } from 'vitest';
import { countTransitions } from '../src/automaton/counts.js';
import { machineOf, toneOf } from '../src/report/machine.js';
import { featureInWords } from '../src/report/words.js';
import { featureTable } from '../src/risk/features.js';
import { corpus } from './support/corpus.js';
import { cli } from './support/processes.js';
import { hex, lines, request, stuckRun } from './support/spans.js';

test('every feature can be said in plain words', () => {
  expect([...featureTable(['tool:a of b'], 'extended').keys()].filter((name) => !featureInWords(name))).toEqual([]);
});

test('a transition is coloured only where failed runs differ by more than chance', () => {
  const runs = (count, outcome, path) => Array(count).fill({ run: { outcome }, symbols: [...path] });
  const episodes = [
    ...runs(30, 'failure', 'ab'),
    ...runs(68, 'failure', 'ac'),
    ...runs(2, 'failure', 'ad'),
    ...runs(10, 'success', 'ab'),
    ...runs(90, 'success', 'ac'),
  ];
  const counts = countTransitions(
    episodes.map(({ symbols }) => symbols),
    { smoothing: 0.1, maxSymbols: 9, depth: 1 },
  );
  const { states, transitions } = machineOf(counts, episodes);
  expect(states.map(({ name, visits }) => `${name} ${visits}`)).toEqual(['init 200', 'a 200', 'c 158', 'b 40', 'd 2']);
  expect(transitions.map(toneOf)).toEqual(['plain', 'good', 'worse', 'plain']);
  expect(transitions[2].taken).toEqual({ failed: 0.3, good: 0.1 });
});

test('the riskiest runs are found among all, not only in the sample that is learned from', () => {
  const stuck = Array.from({ length: 5 }, (_, n) => request(stuckRun(n, 30)));
  const input = lines([...corpus(400).map((run) => run.request), ...stuck]);
  const { stdout } = cli(['report', '-o', '-'], { input, env: { AGENT_FSM_LEARN_MAX_SPANS: '200' } });
  expect(stdout).toContain('a sample of the 405 runs');
  for (const n of stuck.keys()) expect(stdout).toContain(hex(n, 32));
});
