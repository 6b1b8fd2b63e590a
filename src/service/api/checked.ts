import type { z } from 'zod';
import { InputError } from '../../config/input-error.js';

const KINDS: Record<string, string> = {
  string: 'text',
  number: 'a number',
  int: 'a whole number',
  boolean: 'true or false',
  array: 'a list',
  object: 'an object',
};

/** What is wrong, as the rest of a sentence. A schema's own message takes its place. */
function faultOf(issue: z.core.$ZodRawIssue): string {
  const unit = 'origin' in issue && issue.origin === 'string' ? ' characters' : '';
  switch (issue.code) {
    case 'invalid_type':
      return issue.input === undefined ? 'is missing' : `must be ${KINDS[issue.expected] ?? issue.expected}`;
    case 'invalid_value':
      return `must be one of ${issue.values.join(', ')}`;
    case 'too_small':
      return unit ? 'must not be empty' : `must be ${issue.inclusive ? 'at least' : 'more than'} ${issue.minimum}`;
    case 'too_big':
      return `must be at most ${issue.maximum}${unit}`;
    case 'unrecognized_keys':
      return `has ${issue.keys.map((key) => `"${key}"`).join(' and ')}, which this route does not take`;
    default:
      return 'is not valid';
  }
}

/** Checks the input of a request. Its errors reach people in the console, so they are sentences. */
export function checked<Input extends z.ZodType>(schema: Input, given: unknown): z.output<Input> {
  const faults = new Set<string>();
  const { data, error } = schema.safeParse(given, {
    error(issue) {
      faults.add(faultOf(issue));
      return faultOf(issue);
    },
  });
  if (!error) return data;
  const { path, message } = error.issues[0]!;
  const subject = path.length > 0 ? `"${path.join('.')}"` : 'the request';
  throw new InputError(faults.has(message) ? `${subject} ${message}` : `${subject} is not valid: ${message}`);
}
