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

/** What is wrong, in place of the validator's own words. A schema's own message comes before this. */
function faultOf(issue: z.core.$ZodRawIssue): string {
  const isText = 'origin' in issue && issue.origin === 'string';
  switch (issue.code) {
    case 'invalid_type':
      return issue.input === undefined ? 'it is missing' : `it must be ${KINDS[issue.expected] ?? issue.expected}`;
    case 'invalid_value':
      return `it must be one of ${issue.values.join(', ')}`;
    case 'too_small':
      return isText
        ? 'it must not be empty'
        : `it must be ${issue.inclusive ? 'at least' : 'more than'} ${issue.minimum}`;
    case 'too_big':
      return `it must be at most ${issue.maximum}${isText ? ' characters' : ''}`;
    case 'unrecognized_keys':
      return `this route does not take ${issue.keys.map((key) => `"${key}"`).join(' or ')}`;
    default:
      return 'it is not valid';
  }
}

/** Checks the input of a request. Its errors reach people in the console. */
export function checked<Input extends z.ZodType>(schema: Input, given: unknown): z.output<Input> {
  const { data, error } = schema.safeParse(given, { error: faultOf });
  if (!error) return data;
  const { path, message } = error.issues[0]!;
  throw new InputError(`${path.join('.') || 'the request'}: ${message}`);
}
