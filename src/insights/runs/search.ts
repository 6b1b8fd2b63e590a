// The words of a search for runs, which the database and the report's page both read. It imports nothing.

export const OUTCOME_WORDS = new Map(
  Object.entries({ good: 'success', success: 'success', failed: 'failure', failure: 'failure', unlabelled: undefined }),
);

/**
 * A run must match every word. An outcome's word and `alarm` mean only that, since reasons speak of "good runs" and of
 * tools that "failed". Any other word may be part of an id, a name or the alarm's reason.
 */
export const wordsOf = (query: string): string[] => (query.toLowerCase().match(/\S+/g) ?? []).slice(0, 10);
