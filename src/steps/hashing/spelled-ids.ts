// Ids as people dictate or group them: "four eight two, double seven", "B as in bravo 41" or "4410 2298".
const ONES =
  'zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen';
const TENS = 'twenty thirty forty fifty sixty seventy eighty ninety';
const LETTERS =
  'alpha bravo charlie delta echo foxtrot golf hotel india juliet kilo lima mike november oscar papa quebec romeo sierra tango uniform victor whiskey xray yankee zulu';
const NUMBERS = new Map([
  ...ONES.split(' ').map((word, i) => [word, i] as const),
  ...TENS.split(' ').map((word, i) => [word, 10 * (i + 2)] as const),
  ['oh', 0],
]);
const SCALES = new Map(Object.entries({ hundred: 100, thousand: 1000 }));
const REPEATS = new Map(Object.entries({ double: 2, triple: 3 }));

const SPOKEN = new Set([...NUMBERS.keys(), ...SCALES.keys(), ...REPEATS.keys(), ...LETTERS.split(' ')]);
/** These say nothing of the id: "dash", the "and" after "hundred", and all but the B of "B as in boy". */
const ASIDE = /(?<=\b[a-z]) (?:as in|for) [a-z]{3,12}|(?<=hundred|thousand) and\b|\b(?:dash|hyphen)\b/g;
const MOST_PARTS = 40;

/** "Forty-eight" is one number and "four eight" is two, since a number only fills the zeros of the one before it. */
function joined(words: readonly string[]): string {
  const parts: (string | number)[] = [];
  let times = 1;
  for (const word of words) {
    const [last, number, scale] = [parts.at(-1), NUMBERS.get(word), SCALES.get(word)];
    if (REPEATS.has(word)) {
      times = REPEATS.get(word)!;
      continue;
    }
    const part = number ?? (/\d/.test(word) ? word : word[0]!);
    if (typeof last === 'number' && scale) parts.splice(-1, 1, last - (last % scale) + (last % scale) * scale);
    else if (times > 1) parts.push(String(part).repeat(times));
    else if (typeof last === 'number' && last > 10 && number && last % 10 ** String(number).length === 0)
      parts.splice(-1, 1, last + number);
    else parts.push(part);
    times = 1;
  }
  return parts.join('');
}

/** The ids that a text spells out or writes in groups, each as one word. */
export function spelledIds(text: string): string {
  const ids: string[] = [];
  let words: string[] = [];
  for (const word of `${text.toLowerCase().replace(ASIDE, '')};`.match(/\w+|[^\w ,.-]/g) ?? []) {
    if (words.length < MOST_PARTS && (SPOKEN.has(word) || /^(?:\d{1,12}|[a-z])$/.test(word))) words.push(word);
    else if (words.length > 0) {
      // A word such as "I" after a number is taken for a letter of it, so the digits also count alone.
      if (words.length > 1) ids.push(joined(words), joined(words).replace(/\D/g, ' '));
      words = [];
    }
  }
  return ids.join(' ');
}
