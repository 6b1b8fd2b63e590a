import { actions } from './actions.js';
import { alias } from './alias.js';
import { cacheApart } from './cache-apart.js';
import { claimsDone } from './claims-done.js';
import { cleanOutput } from './clean-output.js';
import { contextIds } from './context-ids.js';
import { copies } from './copies.js';
import { cost } from './cost.js';
import { crowded } from './crowded.js';
import { cutAt } from './cut-at.js';
import { cutOff } from './cut-off.js';
import { earlierCalls } from './earlier-calls.js';
import { earlierReplies } from './earlier-replies.js';
import { edition } from './edition.js';
import { empty } from './empty.js';
import { error } from './error.js';
import { failed } from './failed.js';
import { failedByContent } from './failed-by-content.js';
import { halt } from './halt.js';
import { handler } from './handler.js';
import { inputTokens } from './input-tokens.js';
import { instance } from './instance.js';
import { layer } from './layer.js';
import { llm } from './llm.js';
import { locked } from './locked.js';
import { logged } from './logged.js';
import { modelError } from './model-error.js';
import { moreCalls } from './more-calls.js';
import { offersRepeat } from './offers-repeat.js';
import { outputTokens } from './output-tokens.js';
import { ownsUp } from './owns-up.js';
import { paused } from './paused.js';
import { prompt } from './prompt.js';
import { redundant } from './redundant.js';
import { release } from './release.js';
import { reply } from './reply.js';
import { response } from './response.js';
import { result } from './result.js';
import { results } from './results.js';
import { resumes } from './resumes.js';
import { scores } from './scores.js';
import { subagent } from './subagent.js';
import { uncaptured } from './uncaptured.js';
import { uncertainty } from './uncertainty.js';
import { unoffered } from './unoffered.js';
import { unseenIds } from './unseen-ids.js';
import { user } from './user.js';
import { wording } from './wording.js';
import { written } from './written.js';

/** Every fact, under its name in a record. They are read in this order. Stored runs may hold the tag 38, so it is not free. */
export const FACTS = {
  reply,
  actions,
  result,
  failed,
  failedByContent,
  error,
  halt,
  uncaptured,
  prompt,
  results,
  paused,
  layer,
  redundant,
  llm,
  inputTokens,
  outputTokens,
  cost,
  uncertainty,
  scores,
  alias,
  release,
  modelError,
  empty,
  instance,
  response,
  handler,
  copies,
  subagent,
  claimsDone,
  wording,
  cleanOutput,
  cutOff,
  contextIds,
  unseenIds,
  earlierReplies,
  earlierCalls,
  logged,
  written,
  unoffered,
  ownsUp,
  offersRepeat,
  cutAt,
  crowded,
  resumes,
  cacheApart,
  moreCalls,
  locked,
  edition,
  user,
};
