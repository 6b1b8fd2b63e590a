import { destination, type Logger, pino, stdTimeFunctions } from 'pino';

export interface Log extends Pick<Logger, 'debug' | 'info' | 'warn' | 'error'> {
  /** Warns of something that may happen on every request, at most once in ten seconds for each message. */
  recurring(details: object, message: string): void;
}

/** Where an unexpected error came from. Its message and fields are left out, since V8 quotes the value at fault. */
export function withoutMessage(error: unknown): object {
  if (!(error instanceof Error)) return { type: typeof error };
  const { name, message, code, stack = '' } = error as NodeJS.ErrnoException;
  return { type: name, code, stack: stack.replace(message, '').match(/(?<=^ {4}at ).*/gm) };
}

/** JSON lines on standard error. */
export function createLog(level: string): Log {
  const stream = destination({ dest: 2, sync: true });
  // A full disk under the log must not stop the spans.
  stream.on('error', () => {});
  const formatters = { level: (label: string) => ({ level: label }) };
  const logger = pino(
    { level, base: null, timestamp: stdTimeFunctions.isoTime, formatters, serializers: { err: withoutMessage } },
    stream,
  );
  const lastLogged = new Map<string, number>();
  return Object.assign(logger, {
    recurring(details: object, message: string): void {
      if (Date.now() - (lastLogged.get(message) ?? 0) < 10_000) return;
      lastLogged.set(message, Date.now());
      logger.warn(details, message);
    },
  });
}
