// What a model call was shown, and how much of that its span has lost.
import { everyRule } from '../../config/rules.js';
import { isOurs, type Span } from '../../otlp/span.js';
import { TRANSCRIPT } from '../../otlp/transcript-keys.js';
import { cutLength, longestContent } from '../content/cuts.js';
import { type History, readHistory, shownTo } from '../content/history.js';
import { argumentsOf } from '../content/payload.js';
import { flatMap, keysMatching } from '../content/values.js';
import type { FactTable, Source } from '../fact.js';
import { referencesIn, withoutNewId } from '../hashing/identifiers.js';
import { spelledIds } from '../hashing/spelled-ids.js';
import type { ModelReading } from '../reading.js';
import type { Action } from '../record.js';
import { isNamedBy, isWrite } from '../symbols/effects.js';

/** Nothing, unless the call requests a write or a step that a rule is about, may claim a write, or is the only one to show it. */
export function historyOf(source: Source, { threaded }: ModelReading): History | undefined {
  if (source.history) return source.history;
  const { record, config, span, digester } = source;
  const ruled = (action: Action): boolean => everyRule(config).some(({ step }) => step && isNamedBy(step, action));
  const matters =
    (threaded && record.prompt) ||
    (!digester.verbatim && (record.claimsDone || record.wording?.foreign)) ||
    record.actions.some((action) => isWrite(action, config) || ruled(action));
  if (matters) source.history = readHistory(span);
  return source.history;
}

/** People write long numbers in groups, and programs pad short ones with zeros. */
const ungrouped = (text: string): string => text.replace(/[ #_.-]/g, '');
const unpadded = (id: string): string => id.replace(/^\D{0,8}0{1,12}(?=[1-9]\d)/, '');

const DEFAULT_ATTRIBUTE_COUNT_LIMIT = 128;

export const isCrowded = ({ attributes: { keys } }: Span): boolean =>
  keys.length >= DEFAULT_ATTRIBUTE_COUNT_LIMIT &&
  keys.filter((key) => !isOurs(key)).length === DEFAULT_ATTRIBUTE_COUNT_LIMIT;

const requestKeys = keysMatching(/invocation_parameters$|previous_response_id$/);
const EARLIER_RESPONSE = /^resp_|previous_response_id"?: ?"resp_/;

export const CONTEXT = {
  contextIds: {
    tag: 33,
    content: true,
    model({ digester, record }, { input = [] }) {
      const texts = input.filter(({ text }) => text).map(({ text }) => text);
      if (input.some(({ media }) => media)) return { ids: digester.idsIn(texts.join('\n')), media: true };
      if (texts.length <= (record.prompt ? 1 : 0)) return undefined;
      return texts.some(cutLength) ? { cut: true } : { ids: digester.idsIn(texts.join('\n')) };
    },
  },
  unseenIds: {
    tag: 34,
    content: true,
    model(source, call) {
      const { record, config, digester, span } = source;
      if (!record.actions.some((action) => isWrite(action, config))) return undefined;
      const calls = flatMap(call.output ?? [], (message) => message.calls);
      let shown: string | undefined;
      let compact: string | undefined;
      const unseen = record.actions.flatMap((action, i): [number, string, string][] => {
        if (!action.content || !isWrite(action, config)) return [];
        const references = referencesIn(
          withoutNewId(argumentsOf(calls[i]?.args, digester.verbatim), action.tool!),
        ).slice(0, 20);
        if (references.length > 0) shown ??= shownTo(span).toLowerCase();
        const absent = references.filter((each) => !shown!.includes(each.toLowerCase()));
        if (absent.length > 0) compact ??= `${ungrouped(shown!)} ${spelledIds(shown!)}`;
        const invented = absent.filter((each) => !compact!.includes(unpadded(ungrouped(each.toLowerCase()))));
        const echoed = references.filter((each) => historyOf(source, call)!.onlyOwn(each.toLowerCase()));
        const [ids = '', own = ''] = [invented, echoed].map((some) => digester.idsIn(some.join(' ')));
        return ids || own ? [[action.content.hash, ids, own]] : [];
      });
      return unseen.length > 0 ? unseen : undefined;
    },
  },
  earlierReplies: {
    tag: 35,
    content: true,
    model: (source, call) => historyOf(source, call)?.replies || undefined,
  },
  earlierCalls: {
    tag: 40,
    content: true,
    model(source, call) {
      const history = historyOf(source, call);
      // Some instrumentation records only the newest messages, so a history without a reply shows nothing.
      return history?.replies ? history.calls : undefined;
    },
  },
  cutAt: {
    tag: 43,
    content: true,
    model({ record: { actions, uncaptured, prompt, results, unseenIds }, span }, { cut }) {
      if (cut) return 0;
      const unread =
        uncaptured || !(prompt ?? results) || actions.length === 0 || actions.some(({ content }) => !content);
      return unread || unseenIds || prompt?.cut || results?.some(({ cut }) => cut)
        ? cutLength(longestContent(span))
        : undefined;
    },
    tool: ({ record: { actions, result }, span }) =>
      result?.cut || actions[0]!.keys === undefined ? cutLength(longestContent(span)) : undefined,
  },
  crowded: { tag: 44, content: true, model: ({ span }) => isCrowded(span) || undefined },
  resumes: {
    tag: 45,
    content: true,
    model: ({ span: { attributes } }) =>
      attributes.get(TRANSCRIPT.resumes) === true ||
      requestKeys(attributes).some((key) => EARLIER_RESPONSE.test(String(attributes.get(key)))) ||
      undefined,
  },
} satisfies FactTable;
