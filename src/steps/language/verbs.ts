// What the English verb in a tool's name says of it.
const listed = (words: string): Set<string> => new Set(words.split(/\s+/));

const READS = listed(`get list read search find fetch look lookup query check view show describe inspect retrieve
  count calculate compute estimate preview browse scan status info history details quote think wait sleep poll ask
  grep glob load is has can compare track download`);
const CHECKS = listed('verify validate authenticate authorize authorise confirm identify');
/** A read that says of its own first word that it did not happen has failed too. */
const ATTEMPTS = listed('scan screen inspect fetch load download connect');
const WRITES = listed(`create add insert update edit modify change set put patch write save store delete remove drop
  clear cancel send post publish submit reply notify email issue refund charge pay transfer withdraw deposit book reserve
  place buy purchase sell exchange return schedule reschedule assign approve reject close reopen enable disable activate
  deactivate suspend resume restart reboot reset deploy rollback merge push commit upload move rename replace archive
  grant revoke invite register subscribe unsubscribe renew upgrade downgrade apply ship provision terminate lock unlock
  block unblock freeze unfreeze credit waive void append mark swap start stop scale kill purge destroy upsert initiate
  forward share enroll rotate install uninstall extend redeem dispatch checkout`);
/** These verbs write only with such an object: `open_ticket`, but not `open_file`. */
const LIGHT_VERB =
  /\b(make|process|capture|execute|open|file|raise|request|resolve|log) (?:\w+ )?(?:payment|ticket|case|claim|order|trade|booking|reservation|incident|account|appointment|expense)s?$/;

/** The words of a tool's own name, without the server that a framework puts before it. */
export const wordsOf = (tool: string): string[] =>
  tool
    .split(/__|[./:]/)
    .at(-1)!
    .replace(/([a-z\d])([A-Z])/g, '$1 $2')
    .toLowerCase()
    .split(/[^a-z]+/)
    .filter(Boolean);

/** The verb of a tool that changes or checks something. `order_status` and `get_refund` have none. */
export function verbOf(tool: string, more: readonly string[] = []): { verb: string; writes: boolean } | undefined {
  const words = wordsOf(tool);
  const writes = (word: string): boolean => WRITES.has(word) || more.includes(word);
  if (words.join() === 'file,editor') return { verb: 'edit', writes: true };
  const verb = words.find((word) => READS.has(word) || CHECKS.has(word) || writes(word));
  const light = verb ? undefined : LIGHT_VERB.exec(words.join(' '))?.[1];
  if (light) return { verb: light, writes: true };
  // Arithmetic changes nothing.
  if (verb === 'add' && words.every((word) => /^(?:add|two|numbers?|calc|calculator|math|tool)$/.test(word)))
    return undefined;
  if (!verb || (READS.has(verb) && !more.includes(verb))) return undefined;
  // In `refund_status` the first word is a noun. In `update_status` it is not.
  const noun =
    /^(?:refund|issue|transfer|email|post|schedule|purchase|return|credit|charge|exchange|deposit|commit|book|share|forward|checkout|start|stop|place|store|block|archive)$/;
  if (
    noun.test(verb) &&
    words.some((word) => READS.has(word) || /^(?:polic|eligib|rate|option|price|hours|locat)/.test(word))
  )
    return undefined;
  return { verb, writes: writes(verb) };
}

/** To ask a person or another agent, and to send a query, may get something done. */
const MAY_ACT = listed('ask query confirm authorize authorise');

/** Whether a tool's name shows that it changes nothing. One with no known verb, such as `refuel_data`, may do anything. */
export function onlyReads(tool: string): boolean {
  const verb = wordsOf(tool).find((word) => READS.has(word) || CHECKS.has(word));
  return verb !== undefined && !MAY_ACT.has(verb) && !verbOf(tool)?.writes;
}

const OTHER_WORK = listed(
  'proceed process run execute try fix implement open pull take handle review make do get use call',
);
const NO_WORK = listed('think wait sleep ask is has can quote reply stop close');

/** The verb for a tool's work that a word is, or is the form in -ing of. */
export const workIn = (word: string): string | undefined =>
  [word, word.replace(/ing$/, ''), word.replace(/ing$/, 'e'), word.replace(/(.)\1ing$/, '$1')].find(
    (verb) => !NO_WORK.has(verb) && [READS, WRITES, CHECKS, OTHER_WORK].some((verbs) => verbs.has(verb)),
  );

const IRREGULAR: Record<string, string> = {
  send: 'sent',
  pay: 'paid',
  write: 'written',
  sell: 'sold',
  validate: 'valid',
};

/** Each verb by the keys that deny it: `verified` and `is_verified` for `verify`. */
const BY_KEY = new Map(
  [...CHECKS, ...WRITES, ...ATTEMPTS].flatMap((verb) =>
    [`${verb.replace(/e$/, '').replace(/(?<=[^aeiou])y$/, 'i')}ed`, `${verb}${verb.at(-1)}ed`, IRREGULAR[verb] ?? []]
      .flat()
      .flatMap((form) => [[form, verb] as const, [`is${form}`, verb] as const]),
  ),
);

const OTHER_DEEDS = new Map(
  Object.entries({
    processed: 'process',
    completed: 'complete',
    bought: 'buy',
    set: 'set',
    reset: 'reset',
    frozen: 'freeze',
    wrote: 'write',
  }),
);

export const isWriteVerb = (word: string): boolean => WRITES.has(word);

/** The verb of a write whose past form this word is. */
export function deedIn(word: string): string | undefined {
  const verb = BY_KEY.get(word);
  return verb && WRITES.has(verb) ? verb : OTHER_DEEDS.get(word);
}

/** Whether these denied verbs are a tool's own. `issue_refund` has two, and any check stands for another. */
export function deniesTool(verbs: readonly string[], tool: string): boolean {
  const own = verbOf(tool);
  if (!own) return verbs.some((verb) => ATTEMPTS.has(verb) && wordsOf(tool)[0] === verb);
  return verbs.some((verb) => (own.writes ? wordsOf(tool).includes(verb) : CHECKS.has(verb)));
}

/** The verbs whose past participle a result sets to false, such as `verify` for `{"verified": false}`. */
export function deniedVerbs(result: Record<string, unknown>): string[] | undefined {
  let verbs: string[] | undefined;
  for (const key in result) {
    const verb = result[key] === false ? BY_KEY.get(key.toLowerCase().replace('_', '')) : undefined;
    if (verb && !verbs?.includes(verb)) verbs = [...(verbs ?? []), verb];
  }
  return verbs;
}

const ALREADY = /\balready (?:been |an? )?([a-z]{2,20})( (?:use|progress|transit|by))?/;
const CREATES = listed('create add insert invite register subscribe enroll share install grant assign');

/** The verb whose work an error says was done before, such as `cancel` for "already cancelled". */
export function doneAlready(error: string): string | undefined {
  const [, word = '', otherwise] = ALREADY.exec(error.slice(0, 400).toLowerCase()) ?? [];
  if (otherwise) return undefined;
  return /^(?:exists?|member|in|on|present|part|there|has|participant)$/.test(word) ? 'create' : BY_KEY.get(word);
}

/** Whether that is a tool's own work. What is booked or reserved already is most likely somebody else's. */
export function isOwnWork(verb: string, tool: string): boolean {
  const words = wordsOf(tool);
  if (CREATES.has(verb)) return words.some((word) => CREATES.has(word));
  return words.includes(verb) && !/^(?:book|reserve|lock)$/.test(verb);
}
