// Markup in a reply's text that was meant for the framework and not for the user.

import { edgesOf } from '../content/values.js';
import { isFinalAnswer } from '../symbols/effects.js';
import { onlyReads, verbOf } from './verbs.js';

/** The characters that are read at each end of a long reply. */
const EDGE = 2000;

const REASONING =
  /(?<!`)(?:<\/?(?:think(?:ing)?|thoughts?|reasoning|scratchpad|inner_monologue)>|<\|(?:channel\|>analysis|begin_of_thought)|◁think▷|\[\/?THINK\])/;
const FENCED = /```[^`]{0,2000}```/g;

/** A tag within code is one that the reply is about. */
export function showsReasoning(reply: string): boolean {
  const text = edgesOf(reply, EDGE);
  return REASONING.test(text) && REASONING.test(text.replace(FENCED, ''));
}

/** The forms in which model families write a call, before their API turns it into one. */
const CALL_MARKUP =
  /(?<![^`]`)(?:<(?:\w{1,12}:)?(?:tool_call|tool_use|tool_code|function_calls?|invoke name=|function=)|<[|｜](?:tool.calls?|python_tag)|\[TOOL_(?:CALLS|REQUEST)\]|\bto=functions\.)|```tool_(?:code|call)|\bdefault_api\.\w|^Action: ?[\w.-]{1,64}\nAction Input:/m;
const NAME_IN_MARKUP =
  /(?:function=|invoke name="|functions\.|default_api\.|Action: ?|"name\\?": ?\\?"|<(?:tool_)?name>)([a-zA-Z][\w.-]{0,63})/;
/** A call in JSON or in Python has no marks of its own, so it must name a tool. */
const BARE_CALL =
  /\{\s{0,20}(?:"type": ?"function",\s{0,20})?"(?:name|tool|tool_name|function|action)": ?"(?:functions\.)?([a-zA-Z][\w.-]{0,63})",\s{0,20}"(?:arguments|parameters|args|input|action_input)": ?["{]/;
const PYTHON_CALL = /^\[?(?:functions\.)?([a-zA-Z]\w{0,63})\((?:\w{1,40}=|\{|\))/;
/** A reply that explains a call goes on after it. */
const ENDS_IN_MARKUP = /(?:[>}\])]|```)\s{0,20}$/;

/**
 * The tool that a reply calls in its text, or '' where its name cannot be made out. `offered` gives the tools that the
 * model was told of, if its span lists them.
 */
export function callIn(reply: string, offered: () => string[] | undefined): string | undefined {
  if (!ENDS_IN_MARKUP.test(reply.slice(-30))) return undefined;
  const text = edgesOf(reply, 2 * EDGE);
  const marked = CALL_MARKUP.exec(text);
  const tool = (
    marked ? NAME_IN_MARKUP.exec(text.slice(marked.index)) : (BARE_CALL.exec(text) ?? PYTHON_CALL.exec(text))
  )?.[1];
  if (tool === undefined) return marked ? '' : undefined;
  if (isFinalAnswer({ tool })) return undefined;
  // Anything else in the place of a name may be content, and is not kept.
  const known = offered()?.includes(tool) ?? (/[a-z][_A-Z]/.test(tool) && (onlyReads(tool) || Boolean(verbOf(tool))));
  return known ? tool : marked ? '' : undefined;
}
