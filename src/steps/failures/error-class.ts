export const ERROR_CLASSES = [
  'timeout',
  'rate_limit',
  'unavailable',
  'auth',
  'not_found',
  'invalid',
  'refused',
  'other',
] as const;

export type ErrorClass = (typeof ERROR_CLASSES)[number];

/** Why a call failed, and the HTTP status that its error names, if any. */
export interface CallError {
  class: ErrorClass;
  status?: number | undefined;
}

/** Whether the cause lies outside the agent, so that no better call would have helped. */
export const isOutage = (error: CallError | undefined): boolean =>
  error !== undefined && /^(?:timeout|rate_limit|unavailable|auth)$/.test(error.class);

/** For example `unavailable (503)`. */
export const errorName = ({ class: name, status }: CallError): string => (status ? `${name} (${status})` : name);
