// How well claims of success are recognised on tasks that were held out: by the learned model, and by the phrases.
import { parseConfig } from '../dist/config/parse.js';
import { readBatches } from '../dist/files/read.js';
import { listSources } from '../dist/files/sources.js';
import { claimScore } from '../dist/signals/claim-model.js';
import { learnClaims } from '../dist/training/claims.js';
import { collectRuns } from '../dist/training/collect.js';
import { episodesOf, recordsOf } from '../dist/training/episodes.js';
import { evaluationFolds, forEachFold, trainingFolds } from '../dist/training/folds.js';

const files = process.argv.slice(2);
if (files.length === 0) {
  console.error('usage: npm run bench:claims -- SPANS...; each run names its task in the attribute task.id');
  process.exit(2);
}
const config = parseConfig({ learn: { group_by: 'task.id' } });
const runs = [];
for await (const run of collectRuns(readBatches(await listSources(files), console), config)) runs.push(run);
const episodes = episodesOf(runs, config);
const folds = evaluationFolds(episodes, '');
const models = forEachFold(episodes, folds, (past) => learnClaims(past, trainingFolds(past), config)?.served);

const JUDGES = {
  'learned model': ({ reply }, model) => model !== undefined && claimScore(model, reply.words) > model.cut,
  'phrases, after a failed write': ({ claimsDone }) => Boolean(claimsDone),
  'phrases, with no write': ({ wording }) => Boolean(wording?.deeds),
};
const repliesOf = (kind) =>
  episodes.flatMap((episode, i) => {
    const records = recordsOf(episode).filter(({ actions }) => actions[0]?.kind === 'reply');
    const recordOf = (words) => records.find(({ reply }) => reply?.words === words);
    return episode.profile.replies[kind].map((words) => [recordOf(words), models[folds[i]]]);
  });
const [claims, others] = [repliesOf('claims'), repliesOf('others')];
const share = (some, judge) => `${((100 * some.filter((each) => judge(...each)).length) / some.length).toFixed(2)}%`;
console.log(
  `${claims.length} claims, ${others.length} other replies; ${models.filter(Boolean).length} of 5 folds have a model`,
);
for (const [name, judge] of Object.entries(JUDGES))
  console.log(`${name}: ${share(claims, judge)} of claims, ${share(others, judge)} of other replies`);
