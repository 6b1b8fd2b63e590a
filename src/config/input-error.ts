import { getSystemErrorMap } from 'node:util';

/** A fault in what the user gave us. The CLI prints its message, without a stack. */
export class InputError extends Error {}

/** Why an operation failed, in the system's plain words where it has them ("no such file or directory"). */
export function causeOf(error: unknown): string {
  // fetch says only "fetch failed", and keeps the reason inside.
  if (error instanceof TypeError && error.cause) return causeOf(error.cause);
  const { errno, message, syscall, code } = error as NodeJS.ErrnoException;
  return (syscall && errno && getSystemErrorMap().get(errno)?.[1]) || message || code || String(error);
}
