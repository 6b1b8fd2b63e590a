import { historyOf } from '../content/history.js';
import { offeredTools } from '../content/offered.js';
import type { Fact } from '../fact.js';
import { bounded } from '../hashing/fingerprint.js';
import { type Deed, mayBeSource } from '../language/deeds.js';
import { blamesSystem, declinesIn, isForeign, promiseIn } from '../language/intentions.js';
import { callIn, showsReasoning } from '../language/markup.js';
import { onlyReads } from '../language/verbs.js';
import { replyText } from '../reading.js';
import { accountOf } from './claims-done.js';

export interface Wording {
  /** The writes that it reports, and that no result in its history speaks of. Where its span lists the tools on offer, `writers` are those that may change something. */
  deeds?: Deed[];
  writers?: string[];
  testsPass?: true;
  /** The verb of what it promises to do now. */
  promise?: string;
  declines?: true;
  /** It says that a system has failed. */
  outage?: true;
  /** The tool that it calls in its text, or '' for one whose name is not known. */
  call?: string;
  reasoning?: true;
  /** It is not in English, so the phrases say nothing of it. */
  foreign?: true;
}

const MOST_WRITERS = 40;

/** What findings need to know of a reply's words. Most replies have none of it. */
export const wording: Fact<Wording> = {
  tag: 56,
  content: true,
  model(source, call) {
    const account = accountOf(source, call);
    if (!account) return undefined;
    const text = source.record.actions[0]!.kind === 'reply' ? replyText(call) : '';
    const offered = (): string[] | undefined => offeredTools(source.span.attributes);
    const { testsPass, claim, ownsUp } = account;
    const returned = account.deeds?.some(([, passive]) => passive) ? (historyOf(source, call)?.returned() ?? '') : '';
    const own = account.deeds?.filter((deed) => !mayBeSource(returned, deed));
    const deeds = own?.length ? own : undefined;
    const written = callIn(text, offered);
    const said = {
      deeds,
      writers:
        deeds &&
        offered()
          ?.filter((tool) => !onlyReads(tool))
          .slice(0, MOST_WRITERS)
          .map(bounded),
      testsPass,
      promise: promiseIn(text),
      declines: declinesIn(text),
      outage: blamesSystem(text),
      call: written,
      reasoning: showsReasoning(text),
      foreign: !claim && !ownsUp && written === undefined && isForeign(text),
    };
    const known = Object.entries(said).filter(([, value]) => value !== undefined && value !== false);
    return known.length > 0 ? Object.fromEntries(known) : undefined;
  },
};
