// In a group chat such as AutoGen's, every agent speaks in the role `user`, and only its `name` says who it is.
import { object, text } from '../../otlp/json-document.js';
import { type Faults, isEmpty } from './faults.js';

/** A person, or the proxy that speaks for one and runs the agents' code. */
const PERSON = /user|human|admin|customer|client|terminal/i;
const AGENT = /agent|assistant|expert|planner|coder|critic|executor|bot$/i;
const NO_REPLY = /^(?:user|system|developer|tool|function)$/;

/** For each entry, the name of the agent that speaks in it. All are missing, unless the entries are a group chat. */
export function agentsSpeaking(entries: readonly unknown[], faults: Faults): (string | undefined)[] {
  const messages = entries.map(object);
  const namesIn = (role: string): Set<string> =>
    new Set(messages.filter((each) => each.role === role).flatMap(({ name }) => text(name) || []));
  const [users, assistants] = [[...namesIn('user')], namesIn('assistant')];
  if (users.length < 2) return [];
  const answered = messages.some(
    ({ role, content, parts }) => !NO_REPLY.test(text(role)) && !isEmpty(content ?? parts),
  );
  if (answered && !users.some((name) => assistants.has(name) || (AGENT.test(name) && !PERSON.test(name)))) {
    faults.leftOut(
      'messages in the role "user" have several names, which are read as people; give an agent the role "assistant"',
    );
    return [];
  }
  // Whoever opens the chat sets its task.
  const opening = messages.findIndex(({ role }) => role !== 'system');
  return messages.map(({ role, name }, i) => {
    const person = role === 'user' && (i === opening || PERSON.test(text(name)));
    return person || (role !== 'user' && role !== 'assistant') ? undefined : text(name) || undefined;
  });
}
