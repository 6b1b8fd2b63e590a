import type { Fact } from '../fact.js';

/** Some log records of one span that came in one request. */
export interface Piece {
  /** The same for a retry. */
  id: string;
  side: 'input' | 'output' | 'evaluation';
  /** When the last of them was made, in microseconds. */
  at: number;
  /** It voids the earlier pieces of its side, as a reply in a history does all that came before it. */
  replaces: boolean;
  /** The facts that it gave. */
  tags: number[];
}

/** The log records that a record has facts from. It is set by steps/notes. */
export const logged: Fact<Piece[]> = {
  tag: 26,
  content: false,
  // The id of a piece of content is a hash of that, which earlier releases made with no key.
  clear: (pieces) => (pieces.every(({ side }) => side === 'evaluation') ? pieces : undefined),
};
