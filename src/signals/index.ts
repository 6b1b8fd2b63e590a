import { baselineSurprise } from './baseline-surprise.js';
import { declared } from './declared.js';
import { errors } from './errors.js';
import { callAsText } from './findings/call-as-text.js';
import { contextGrowth } from './findings/context-growth.js';
import { destructiveCommand } from './findings/destructive-command.js';
import { emptyReply } from './findings/empty-reply.js';
import { endedOnError } from './findings/ended-on-error.js';
import { falseSuccess } from './findings/false-success.js';
import { gaveUp } from './findings/gave-up.js';
import { invalidArguments } from './findings/invalid-arguments.js';
import { leakedReasoning } from './findings/leaked-reasoning.js';
import { leakedSecret } from './findings/leaked-secret.js';
import { loop } from './findings/loop.js';
import { modelFailing } from './findings/model-failing.js';
import { promisedAction } from './findings/promised-action.js';
import { repeatedWrite } from './findings/repeated-write.js';
import { skippedStep } from './findings/skipped-step.js';
import { toolFailing } from './findings/tool-failing.js';
import { truncated } from './findings/truncated.js';
import { unfinished } from './findings/unfinished.js';
import { ungroundedArgument } from './findings/ungrounded-argument.js';
import { unknownTool } from './findings/unknown-tool.js';
import { userRepeats } from './findings/user-repeats.js';
import { lastStep } from './last-step.js';
import { machine } from './machine.js';
import { path } from './path.js';
import { repeats } from './repeats.js';
import { sizes } from './sizes.js';
import { stay } from './stay.js';
import { tracer } from './tracer.js';
import { userTurns } from './user-turns.js';
import { visits } from './visits.js';
import { words } from './words.js';

/** Every signal. Their order is that of the classifiers' columns, so a new one goes at the end. Of several findings, the first gives the reason. */
export const SIGNALS = [
  baselineSurprise,
  path,
  errors,
  stay,
  repeats,
  sizes,
  userTurns,
  loop,
  machine,
  tracer,
  lastStep,
  visits,
  declared,
  unknownTool,
  invalidArguments,
  toolFailing,
  modelFailing,
  falseSuccess,
  ungroundedArgument,
  repeatedWrite,
  skippedStep,
  truncated,
  emptyReply,
  userRepeats,
  contextGrowth,
  leakedSecret,
  destructiveCommand,
  endedOnError,
  callAsText,
  unfinished,
  promisedAction,
  leakedReasoning,
  gaveUp,
  words,
] as const;
