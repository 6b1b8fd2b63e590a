// What differs between two answers that say the same: clocks, request ids, durations, counters and scratch paths.
const NOISE = new RegExp(
  [
    /\d{4}-\d\d-\d\d[T ]\d\d:\d\d[\d:.,]{0,14}(?:Z|[+-]\d\d:?\d\d)?|\d\d:\d\d:\d\d(?:[.,]\d{1,9})?/,
    /\d{1,9}(?:\.\d{1,9} ?(?:s|secs?|seconds)|(?:\.\d{1,9})? ?(?:[mµ]s|milliseconds))\b|\d{1,4}(?:st|nd|rd|th) (?:attempt|try)/,
    /(?:re(?:q(?:uest)?|sponse)|trace|span|correlation|call|invocation|execution|ray|error|incident)[ _-]?id\b[^\w\n]{1,4}[\w.:=-]{1,80}/,
    /(?:timestamp|[a-z]_at\b|edAt\b|\bts\b|\bpid\b|duration|elapsed|took|latency|uptime|(?:\b|_)time|attempt|retr(?:y|ies)|\btry\b|failure count)[a-z _-]{0,9}[^\w\n]{0,4}\d[\d.]{0,19}(?![\d:-])/,
    /(?:\/tmp|\/var\/folders|\\Temp)[/\\][^\s"',;)]{1,200}|\breq_\w{6,64}|\b0x[\da-f]{6,16}/,
  ]
    .map(({ source }) => source)
    .join('|'),
  'gi',
);
/** In an error these are noise too: a UUID, any other reference in hexadecimal, whole seconds and a client's port. */
const ERROR_NOISE =
  /\b[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}\b|\b(?!\d{1,15}\b)[\da-f]{6,64}\b|(?<![\d.])\d{1,5} ?(?:s|secs?|seconds)\b|(?<=\.\d{1,3}):\d{5}\b/gi;
/** A time under such a name is the answer itself, or shows progress. */
const MEANINGFUL =
  /(?:\beta|remaining|left|next|slot|start|\bend|due|depart|arriv|schedul|until|cursor|process)\w{0,9}\W{0,4}$/i;

/** Noise stands in an answer's opening or its closing lines. */
const EDGE = 400;
/** With more than this, the times and ids are data, such as a page of a log. */
const MOST = 6;

/** A result without its noise. It is the same text if there is none. Any fresh id in an error is noise. */
export function withoutNoise(text: string, failed: boolean): string {
  let found = 0;
  const clean = (part: string): string =>
    (failed ? part.replace(ERROR_NOISE, '#') : part).replace(NOISE, (match: string, at: number, whole: string) => {
      if (MEANINGFUL.test(whole.slice(Math.max(0, at - 20), at))) return match;
      found++;
      return '#';
    });
  // Cutting at a space keeps the middle in place when the noise before it changes its length.
  const [from, to] = [text.indexOf(' ', EDGE), text.lastIndexOf(' ', text.length - EDGE)];
  const quiet =
    from < 0 || to <= from
      ? clean(text.slice(0, 4 * EDGE)) + text.slice(4 * EDGE)
      : clean(text.slice(0, from)) + text.slice(from, to) + clean(text.slice(to));
  return found > MOST ? text : quiet;
}
