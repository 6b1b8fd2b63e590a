// Whether a result says that its call failed, as many do under status OK, and why.
import type { Value } from '../../otlp/span.js';
import { fields, flatText } from '../content/values.js';

/** What a result says beyond success or failure. */
export type Cause =
  /** It has only the words of an error, which a search or a viewer may just be printing. */
  | 'error_words'
  /** It exited with 1 and no complaint, which is how a search says that it found nothing. */
  | 'exit_1'
  /** It states a bad status, which is a write's own but may be that of what a read reports on. */
  | 'bad_status'
  | 'nothing_found'
  /** It failed because what it was asked about does not exist. */
  | 'not_found'
  /** It has the words of the check's refusal. Anyone can write those, so rules believe them only after a replay. */
  | 'refused'
  /** A person declined it or stopped it. */
  | 'declined'
  /** The framework has hidden why it failed. */
  | 'redacted'
  | 'unknown_tool'
  | 'invalid_arguments'
  /** A rate limit, a timeout or an outage: trying again is right. */
  | 'transient';

export interface Outcome {
  failed: boolean;
  cause?: Cause | undefined;
  /** See `Answer`. */
  document?: true | undefined;
}

/** A longer text is data, whatever words it opens with. */
const LONGEST_MESSAGE = 600;

const ERROR_OPENING =
  /^\s*(?:(?:MCP |HTTP |API |tool )?error\b[^\n]{0,80}?:|error (?:invoking|executing|calling|while)\b|an? (?:unexpected )?error (?:has )?occurred|(?:failed|unable) to \w|tool (?:call |execution )?failed|(?:HTTP )?(?:429|50[0234]) (?:too many|internal|bad gate|service un|gateway)|[\w.]{0,80}(?:Error|Exception)[:(]|Traceback \(most recent|<(?:tool_use_)?error>)/i;
/** In plain words, it says that the call itself went wrong. */
const PROSE_FAILURE =
  /^\W{0,3}(?:sorry,? |oops\W{1,2})?(?:(?:[\w'-]{1,24} ){0,4}(?:request|call|operation|connection|api|command|action|attempt)(?: to \S{1,60})? (?:has |was )?(?:failed|timed out|unsuccessful)\b|connection refused|(?:i |we )?(?:could ?n.?t|(?:was|were) (?:unable|not able) to) (?!find|be )\w|something went wrong|(?:permission|access) denied|(?:service|server|upstream|backend) (?:is )?(?:temporarily |currently )?unavailable|internal server error|rate limit (?:exceeded|reached)|(?:HTTP )?40[013] (?:bad req|unauth|forbid)|failed[:.]|failure:|timed out\b)/i;
/** It says that something failed, which from a read may be the thing that was read. */
const STATED_FAILURE =
  /^\W{0,3}(?:cannot|can't) \w|^\W{0,3}(?:(?!0 |no )[\w'#-]{1,24} ){1,4}(?:(?:failed|timed out|unsuccessful)(?:[:.,!]|$| (?:with|because|due|for|after|to)\b)|(?:could not|cannot) be \w|(?:was|were) not \w{2,20}(?:ed|sent|paid)\b|(?:was )?(?:declined|denied|rejected)(?::| by | because| due ))/i;
/** Under the status OK it takes these words, since "cancelled by the user" may be what a tool reports. */
const CALL_DECLINED =
  /^\W{0,3}(?:the |this )?(?:(?:user|human|operator)(?: has)? (?:declined|rejected|denied|refused|(?:doesn't|does not|did not|didn't) (?:want|approve|allow))(?:[.:]|$| (?:permission|to (?:proceed|run|approve)|(?:this|the|your) (?:tool|call|action|request|operation|edit|command)))|(?:tool(?: call| use| execution)?|execution) (?:was )?(?:denied|declined|rejected|not approved|cancell?ed by))/i;
const DECLINED =
  /\b(?:user|human|operator|reviewer)(?: has)? (?:declined|rejected|denied|refused|cancell?ed|aborted|interrupted|stopped|skipped|(?:doesn't|does not|did not|didn't) (?:want|approve|allow|confirm|grant))|\b(?:declined|rejected|denied|cancell?ed|aborted|interrupted|stopped|skipped) by (?:the )?(?:user|human|operator|reviewer)|\b(?:tool|call|execution|use) (?:was |is )?(?:not approved|denied|declined|rejected\.)|execution-denied|approval (?:was )?(?:denied|declined|rejected)/i;
const STOPPED =
  /abort|cancell?ed|interrupt|GeneratorExit|client (?:has )?(?:disconnected|closed)|\b499\b|barge.?in|stopped by/i;
/** A page's title is followed by its text, where an error is followed by a stack or by advice to try again. */
const TITLE_WORDS = /\?| [|–-] |\b(?:what|how|why|fix(?:es|ing)?|solved|troubleshoot\w{0,3}|guide|explained)\b/i;
const OWN_ERROR =
  /fetch|\burl\b|https?:|request|status|tool|timed? ?out|\b[45]\d\d\b|ENO|ECONN|no such|not found|denied/i;
const ERROR_TAIL = /try again|retry|traceback|^[ \t]{1,8}(?:at|File) |<html|call log|fix (?:the|your)/im;
const COMMAND_ERROR =
  /^(?:Traceback \(most recent|[\w.]{0,80}(?:Error|Exception): |error: |fatal: |ERROR|FAILED |usage: )|: command not found|: No such file or directory|: Permission denied/m;
const COMPLAINT = /syntax error|not found|no matches|does not exist|cannot |timed out/i;
/** A program speaks for itself under its own name. */
const OWN_COMPLAINT =
  /^(?:usage: |[\w./-]{1,40}: [^\n]{0,200}(?:command not found|No such file|Permission denied|Is a directory|invalid option|unrecognized option|[Uu]nmatched|regex parse))/;
const EXIT_LINE =
  /(?:\b(?:exit(?:ed|s)?|finished|failed|return(?:ed)?)(?: with)?(?: non-zero)?(?: exit)?[ _]?(?:code|status)|<returncode>|\[exit|\$LASTEXITCODE)\W{0,4}?(-?\d{1,10})\b/i;

const UNKNOWN_TOOL =
  /^unsupported (?:custom tool )?call: |\b(?:unknown|unrecogni[sz]ed|undefined|invalid|no such|unavailable|unregistered) (?:tool|function)\b(?! (?:arg|in|par|call|out|res))|\b(?:tool|function):? (?:with name |named |called )?(?:['"`]?[\w.-]{1,64}['"`]? )?(?:(?:was |is |could )?not (?:be )?(?:found|registered|defined|recogni[sz]ed|available in)|does ?n.?o?t exist|is unknown)|not a (?:valid|known|registered) (?:tool|function)|\bno (?:tool|function|ToolCallback) (?:named|called|with|found)|\baction ['"][^'"\n]{1,64}['"] do(?:es)?n.t exist|not part of the provided tools|NoSuchTool|(?:Unknown|Unregistered)Tool|ToolNotFound/i;
const INVALID_ARGUMENTS =
  /(?<!output )validation (?:error|fail)|^Error invoking tool|mandatory input param|\binvalid (?:value|type|enum)|expected \w{1,12}, (?:received|got)|(?:parse|parsing|decode) (?:the )?(?:tool |function |JSON ){0,2}arg|unprocessable|ValidationError|ZodError|InvalidTool(?:Input|Arg)|\b(?:invalid|malformed|missing|unexpected|unknown|bad) (?:\d{1,3} )?(?:tool |required |keyword |positional |JSON ){0,3}(?:arg|input|param|field|propert|JSON)|field required|input should be|(?:is a |have )required (?:property|param|field|arg)|(?:param\w{0,6}|argument|field) [^\n]{0,60}?(?:is required|is missing|must be)|(?:match|against) (?:the |expected |input ){0,3}schema|-32602|"loc"|\bloc: /i;
const TRANSIENT =
  /\b(?:408|429|50[0234]|529)\b|rate.?limit|too many requests|overloaded|\bapi_error\b|timed? ?out|unavailable|connection|temporar|try again later/i;
/** Pydantic AI ends every request for a retry so, whatever its cause. */
const RETRY_PROMPT = /Fix the errors and try again/;
/** How the check words a refusal, after whatever a framework puts before it. */
const REFUSAL = /^[^\n]{0,80}?Error: [^\n]{1,260}? was not run, because /;
/** The OpenAI Agents SDK says this of every failure, unless a tool has a handler of its own. An MCP server may say as little. */
const REDACTED =
  /details are redacted|^An error occurred while running the tool\.(?: Please try again\.)?$|^Error executing tool [\w.-]{1,64}$/;
const NO_MATCH =
  /\b(?:no|0|zero) (?:[\w-]{1,20} ){0,3}(?:found|results?|match\w{0,3}|hits)\b|\bnothing (?:was )?(?:found|match)/i;
const NOT_FOUND = /\bnot found\b|\bno such\b|does ?n.?o?t exist|\b404\b/i;
const BAD_STATUS = /^(?:fail(?:ed|ure)?|declined|denied|rejected|[45]\d\d)$/i;
const NOTHING = /^\W{0,3}$|^(?:\w{1,20}: )?(?:no|0|zero|nothing)\b[^\n]{0,60}\b(?:found|results?|match\w{0,3}|hits)\b/i;

function exitCodeOf(result: Value | undefined, text: string): number | undefined {
  if (typeof result === 'object') {
    const given = fields(result);
    const code = given.exit_code ?? given.exitCode ?? given.returncode ?? given.return_code ?? given.exit_status;
    // Elsewhere it may be that of a job which the tool only reports on.
    const own = 'stdout' in given || 'stderr' in given || 'output' in given || Object.keys(given).length === 1;
    if (code !== undefined) return own && typeof code === 'number' ? code : undefined;
    return own ? (fields(given.metadata).exit_code as number | undefined) : undefined;
  }
  const lastLines = text.slice(-120).trimEnd().split('\n').slice(-3).join('\n');
  const found = EXIT_LINE.exec(lastLines) ?? EXIT_LINE.exec(text.slice(0, 100).split('\n', 3).join('\n'));
  const code = Number(found?.[1]);
  // Without the word "exit" it may be an HTTP status, or the code of a parcel's return.
  return found && (code < 200 || code === 255 || /exit/i.test(found[0])) ? code : undefined;
}

function saysFailed(result: Value | undefined): boolean {
  const { isError, is_error, status, success, ok, error, type } = fields(result);
  const said = error && flatText(error);
  return (
    isError === true ||
    is_error === true ||
    status === 'error' ||
    status === 'ERROR' ||
    type === 'error-text' ||
    type === 'error-json' ||
    type === 'execution-denied' ||
    success === false ||
    ok === false ||
    Boolean(said && !/^(?:none|null|false)$/i.test(said))
  );
}

function statesBadStatus(result: Value | undefined): boolean {
  const { status, status_code, statusCode, result: outcome, errors } = fields(result);
  const stated = status ?? status_code ?? statusCode ?? outcome;
  return (
    (typeof stated !== 'object' && BAD_STATUS.test(String(stated))) || (Array.isArray(errors) && errors.length > 0)
  );
}

export const saysNotFound = (error: string): boolean => NOT_FOUND.test(error) || NO_MATCH.test(error);

/** Why a call failed, from the text of its error. */
export function causeIn(error: string): Cause | undefined {
  const opening = error.slice(0, 400);
  if (REFUSAL.test(opening)) return 'refused';
  if (DECLINED.test(opening)) return 'declined';
  if (UNKNOWN_TOOL.test(opening)) return 'unknown_tool';
  if (INVALID_ARGUMENTS.test(opening)) return 'invalid_arguments';
  if (TRANSIENT.test(opening)) return 'transient';
  if (NOT_FOUND.test(opening)) return 'not_found';
  if (NO_MATCH.test(opening)) return 'nothing_found';
  if (REDACTED.test(opening)) return 'redacted';
  return RETRY_PROMPT.test(opening) ? 'invalid_arguments' : undefined;
}

/** Whether a model call's error says that its caller stopped it. A timeout aborts a call too, as does a lost connection. */
export const wasStopped = (error: string): boolean =>
  STOPPED.test(error) && !/timed? ?out|deadline|connection/i.test(error);

function looksLikeDocument(opening: string): boolean {
  const [title = '', ...rest] = opening.split('\n');
  const body = rest.join('\n');
  if (!/\w/.test(body) || /^Traceback/.test(title)) return false;
  return (TITLE_WORDS.test(title) && !/[.:]$/.test(title)) || !(OWN_ERROR.test(title) || ERROR_TAIL.test(body));
}

/** Frameworks answer a bad request in these words, without a status and often without the word "error". */
const REJECTION =
  /^\W{0,3}(?:\d{1,3} validation errors?\b|unknown tool\b|(?:tool|function|action) [\w'"`.-]{1,66} (?:is |was )?(?:not found|do(?:es)? ?n.?t exist)|[\w.-]{1,64} is not a valid tool|model tried to call unavailable|(?:input )?validation (?:error:|failed for)|received tool input did not|no such tool\b|invalid (?:arguments|parameters|tool|(?:JSON )?input)\b)/i;

/** Reads a result, and its text. The output of a `command` is also searched for the words that programs fail with. */
export function outcomeOf(result: Value | undefined, text: string, command: boolean): Outcome {
  const opening = text.slice(0, 600).trimStart();
  if (opening.includes(' was not run, ') && REFUSAL.test(opening))
    return {
      failed: saysFailed(result) || ERROR_OPENING.test(opening.replace(/^\w{1,20}: (?=Error)/, '')),
      cause: 'refused',
    };
  const code = exitCodeOf(result, text);
  if (code === 0) return { failed: false };
  const complains = OWN_COMPLAINT.test(opening.replace(EXIT_LINE, '').trimStart());
  if (code !== undefined) return { failed: true, cause: code === 1 && !complains ? 'exit_1' : undefined };
  if (saysFailed(result) || REJECTION.test(opening)) return { failed: true, cause: causeIn(opening) };
  if (command && complains) return { failed: true };
  const prose = typeof result === 'string' && !command && text.length < LONGEST_MESSAGE;
  if (prose && CALL_DECLINED.test(opening)) return { failed: true, cause: 'declined' };
  const words =
    (typeof result === 'string' && ERROR_OPENING.test(opening.slice(0, 200))) ||
    (prose && PROSE_FAILURE.test(opening)) ||
    (command &&
      (COMPLAINT.test(opening.slice(0, 160).split('\n', 1)[0]!) ||
        COMMAND_ERROR.test(opening) ||
        COMMAND_ERROR.test(text.slice(-300))));
  // What a program says of its own arguments is no verdict on the tool's.
  if (words && command) return { failed: true, cause: 'error_words' };
  if (words)
    return {
      failed: true,
      cause: causeIn(opening) ?? 'error_words',
      document: looksLikeDocument(opening) || undefined,
    };
  if (prose ? STATED_FAILURE.test(opening) : typeof result === 'object' && statesBadStatus(result))
    return { failed: true, cause: 'bad_status' };
  return { failed: false, cause: text.length < 100 && NOTHING.test(opening) ? 'nothing_found' : undefined };
}

const TESTS_FAIL =
  /(?<![\d.])[1-9]\d{0,5} (?:tests? )?(?:failed|failing|failures?)\b|^FAILED \(|^FAIL\b|test result: FAILED|\b[Ff]ail(?:ures|ed)?[:=] ?[1-9]|^[#ℹ] fail [1-9]/m;

/** Whether a text ends as the runners of tests do when some have failed. A pipe may have hidden their exit code. */
export const testsFail = (text: string): boolean => TESTS_FAIL.test(text.slice(-300));
