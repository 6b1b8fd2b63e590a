// The search over the runs of a report, whose words the database reads too. It imports nothing.

/** What a search reads of a run. */
export interface Searchable<Run> {
  /** In lower case. */
  ids(run: Run): readonly string[];
  symbols(run: Run): readonly string[];
  findings(run: Run): readonly { name: string; rule?: string | undefined; tool?: string | undefined }[];
  outcome(run: Run): string | undefined;
  alarm(run: Run): string | undefined;
}

export const OUTCOME_WORDS = new Map(
  Object.entries({ good: 'success', success: 'success', failed: 'failure', failure: 'failure', unlabelled: undefined }),
);

export const wordsOf = (query: string): string[] => (query.toLowerCase().match(/\S+/g) ?? []).slice(0, 10);

/**
 * A run must match every word. An outcome's word and `alarm` mean only that, since reasons speak of "good runs" and of
 * tools that "failed". Any other word may be part of an id, a name or the alarm's reason.
 */
export function matcher<Run>(query: string, read: Searchable<Run>): (run: Run) => boolean {
  const tests = wordsOf(query).map((word): ((run: Run) => boolean) => {
    if (OUTCOME_WORDS.has(word)) return (run) => read.outcome(run) === OUTCOME_WORDS.get(word);
    if (word === 'alarm') return (run) => read.alarm(run) !== undefined;
    const known = new Map<string, boolean>();
    const has = (text: string | undefined): boolean =>
      text !== undefined && (known.get(text) ?? known.set(text, text.toLowerCase().includes(word)).get(text)!);
    const inId = (id: string): boolean => id.includes(word);
    const inFinding = ({ name, rule, tool }: ReturnType<typeof read.findings>[number]): boolean =>
      has(name) || has(rule) || has(tool);
    return (run) =>
      read.symbols(run).some(has) ||
      read.findings(run).some(inFinding) ||
      has(read.alarm(run)) ||
      read.ids(run).some(inId);
  });
  return (run) => tests.every((test) => test(run));
}
