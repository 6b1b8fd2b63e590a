// The text that a call sends or publishes, without what only authenticates it.
import type { Value } from '../../otlp/span.js';
import { fields, flatText, isFields, parsed } from '../content/values.js';
import { wordsOf } from '../language/verbs.js';
import { gitCommand, type Invocation, valuesOf } from './commands.js';

const SENDS = /^(?:send|post|publish|reply|respond|notify|forward|share|upload|tweet|broadcast|announce|comment|sms)$/;
const WRITES = /^(?:create|add|update|edit|write|open|submit|new|append|file)$/;
const PUBLIC_THING =
  /^(?:paste|gist|issue|ticket|message|e?mail|pull|pr|review|release|discussion|article|wiki|event)s?$/;
const READS = /^(?:get|list|read|search|find|fetch|view|show|delete|remove|count)$/;
/** Credentials are meant to go to these. */
const SAFE_PLACE =
  /secret|vault|credential|login|sign_?in|o?auth\b|\/token|\/session|variables|\/env|\/\/(?:localhost|127\.0\.0\.1|\[::1\])/i;

const ADDRESSEE = /^(?:to|cc|bcc|recipients?|channel(?:_?id)?|chat_?id|visibility)$/i;
/** An argument or a field by which a caller proves who it is, or says where the call goes. */
const AUTHENTICATES =
  /^(?:headers?|cookies?|auth\w{0,10}|credentials?|(?:[a-z]{1,12}[_-]?)?(?:key|token|secret|password|ur[il])|endpoint|webhook|dsn|connection\w{0,8})$/i;

/** Whether a tool's name says that it sends or publishes. */
export function isSender(tool: string): boolean {
  const words = wordsOf(tool);
  const has = (word: RegExp): boolean => words.some((each) => word.test(each));
  if (has(READS) || SAFE_PLACE.test(words.join(' '))) return false;
  return has(SENDS) || (has(WRITES) && has(PUBLIC_THING)) || /^(?:e?mail|message|paste)$/.test(words[0] ?? '');
}

/** A body may be an object, JSON or a form. */
function withoutLogin(given: Value | undefined, depth = 0): string {
  const value = parsed(given);
  if (typeof value === 'string' && /^[a-z_]{1,30}=\S*$/.test(value))
    return withoutLogin(Object.fromEntries(new URLSearchParams(value)), depth + 1);
  if (!isFields(value) || depth > 4) return flatText(value);
  const kept = Object.entries(value).filter(([key]) => !AUTHENTICATES.test(key) || /^[A-Z_]+$/.test(key));
  return kept
    .map(([, inner]) => (depth > 0 && typeof inner === 'string' ? inner : withoutLogin(inner, depth + 1)))
    .join('\n');
}

/** Nothing, for a tool that keeps its arguments to itself. `sender` is what its name says. */
export function sentByTool(tool: string, sender: boolean, args: Value): string | undefined {
  const given = fields(args);
  const posts = typeof given.method === 'string' && /^(?:post|put|patch)$/i.test(given.method);
  const addressed = (): boolean =>
    Object.keys(given).some((key) => ADDRESSEE.test(key)) && !wordsOf(tool).some((word) => READS.test(word));
  if (!sender && !posts && !addressed()) return undefined;
  return SAFE_PLACE.test(flatText(given.url)) ? undefined : withoutLogin(args);
}

export function sentByProgram(invocation: Invocation): string {
  const { program, args, input } = invocation;
  if (/^(?:curl|wget|iwr|irm|invoke-(?:webrequest|restmethod))$/.test(program)) {
    if (args.some((word) => /^(?:https?:)?\/\/|^localhost/.test(word) && SAFE_PLACE.test(word.replace(/^(?=l)/, '//'))))
      return '';
    const bodies = valuesOf(args, /^(?:-[dFT]|--data(?:-\w+)?|--json|--form|--post-data|-[Bb]ody)$/);
    return bodies.map((body) => withoutLogin(/(?:^|[@<])-$/.test(body) ? input : body)).join('\n');
  }
  const publishes = /^(?:gh|glab)$/.test(program)
    ? /^(?:gist|issue|pr|mr|release|snippet) (?:create|comment|edit|review|note)$/.test(args.slice(0, 2).join(' '))
    : /^(?:mail|mailx|sendmail|mutt|pastebinit)$/.test(program);
  if (publishes) return [...args, input].join('\n');
  // A commit's message goes wherever the repository does.
  const git = program === 'git' ? gitCommand(invocation) : undefined;
  return git?.verb === 'commit' ? valuesOf(git.rest, /^(?:-a?m|--message)$/).join('\n') : '';
}
