// What waits to be sent and what has been, as records of the state.
import { type Kind, type State, setting, type Update } from '../../archive/state.js';
import type { Target } from '../../config/notify.js';
import type { Config } from '../../config/schema.js';
import { fits } from '../../steps/symbols/effects.js';
import { FORMATS, type Stage } from './formats.js';
import { digest, type Notice, withoutExamples } from './notice.js';

/** A notice on its way to one target. That is named by a digest, since its URL is often a secret. */
export interface Message {
  to: string;
  notice: Notice;
  stage: Stage;
  since: number;
}

/** When a notification was sent. While it is going on, its notice is kept, to be resent and ended. */
export interface SentNotification {
  at: number;
  goingOn: boolean;
  notice?: Notice | undefined;
  /** The key of the message that it shares with other problems, or would if there were too many. */
  group?: string | undefined;
}

export const MESSAGES: Kind<Message> = { name: 'message' };
/** By the key of the problem's, the release's or the shared notice. */
export const SENT: Kind<SentNotification> = { name: 'sent' };

export const targetName = ({ url, format, routing_key }: Target): string =>
  digest(JSON.stringify([url, format, routing_key]));
export const messageKey = ({ to, stage, notice }: Message): string => `${to} ${stage} ${notice.json.key}`;

/** One for each target that wants it. */
export function messagesOf({ notify }: Config, notice: Notice, stage: Stage = 'news'): Message[] {
  const wants = ({ events, services, format }: Target): boolean =>
    events.includes(notice.kind) &&
    FORMATS[format].stages.includes(stage) &&
    services.some((pattern) => fits(pattern, notice.labels.service));
  return Array.from(new Set(notify.to.filter(wants).map(targetName)), (to) => ({
    to,
    notice,
    stage,
    since: Date.now(),
  }));
}

export const waiting = (message: Message): Update => setting(MESSAGES, messageKey(message), message);

/** Drops the alarms of deleted runs, and takes those runs out of other notices. */
export function withoutRuns(state: State, ids: ReadonlySet<string>): Update[] {
  const edited = <Value extends { notice?: Notice | undefined }>(kind: Kind<Value>): Update[] =>
    [...state.all(kind)].flatMap(([key, value]) => {
      if (value.notice?.json.run !== undefined && ids.has(value.notice.json.run)) return [setting(kind, key, null)];
      const notice = value.notice && withoutExamples(value.notice, ids);
      return notice === value.notice ? [] : [setting(kind, key, { ...value, notice })];
    });
  return [...edited(MESSAGES), ...edited(SENT)];
}
