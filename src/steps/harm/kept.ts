// What is kept of a call, a reply, a result or a turn for `leaked_secret` and `destructive_command`. It is part of an
// action or an answer and no fact of its own, since a step does not hold the record of the tool span that reports on it.

/** What is lost. `changes` are uncommitted edits, `commits` are those too, and `history` is that of a remote branch. */
export type LossKind =
  'files' | 'changes' | 'commits' | 'untracked' | 'history' | 'stash' | 'branch' | 'data' | 'disk' | 'resources';

export interface Loss {
  kind: LossKind;
  /** Its name in a reason. It is one of the fixed texts here, and never the command's own. */
  command: string;
  /** What it is aimed at. A thing that is no file has its name after a slash. */
  path: string;
}

/** What Git was told to do: list the changes, stash or commit them, or begin a repository or a branch in place. */
export type GitEvent = 'status' | 'stashed' | 'committed' | 'initialised' | 'branched';

/** A loss, with the hashes of its target's parts and of the words in the last of them. */
export interface Target extends Omit<Loss, 'path'> {
  parts: number[];
  words: number[];
  /** It depends on where an earlier command left the shell. */
  relative: boolean;
}

export interface Consent {
  kinds: LossKind[];
  names: number[];
}

/** Every list of numbers here holds keyed hashes. `partial` says that one of them was too long to keep whole. */
export interface CallHarm {
  /** The words that could be a credential, in what it tells its user and in what it sends elsewhere. */
  said?: number[];
  sent?: number[];
  targets?: Target[];
  /** The names of what it makes, with all that comes to lie within, and of what it edits or puts something into. */
  made?: number[];
  edited?: number[];
  git?: GitEvent[];
  /** The parts of the folder that it leaves the shell in, or `true` for a disposable one. */
  enters?: number[] | true;
  /** What it asks leave to discard. */
  offers?: Consent;
  /** More text follows its code block, as in advice to a person. */
  advises?: true;
  partial?: true;
}

export interface AnswerHarm {
  secrets?: number[];
  /** The names that it lists, if it reads like the output of `git status`. */
  listed?: true;
  changed?: number[];
  untracked?: number[];
  /** It says that the command was declined, or could do nothing. */
  notDone?: true;
  /** Of a user's turn: the words that could be a credential, what it asks to have discarded, and whether it says no. */
  given?: number[];
  asks?: Consent;
  refuses?: true;
  partial?: true;
}
