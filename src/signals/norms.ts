import { z } from 'zod';
import { WORD_BITS } from '../steps/hashing/fingerprint.js';
import type { Step } from '../steps/timeline/timeline.js';

/** What "I did it" sounds like from one agent: a logistic regression on the bits of a reply's words. */
const claimModelSchema = z.object({
  bias: z.number(),
  weights: z.array(z.number()).length(WORD_BITS),
  /** The log-odds above which a reply is a claim. */
  cut: z.number(),
  /** Held out: the share of claims that were above it, and of runs that had another reply above it. */
  recall: z.number(),
  falseClaims: z.number(),
  /** The LLMs that it was learned on, and `keyCheck` of its `hash_key`. */
  llms: z.array(z.string()),
  key: z.int(),
});

export type ClaimModel = z.infer<typeof claimModelSchema>;

/** Of the `runs` that had the write `step`, `kept` had done `requires` successfully before their first. */
const precedenceSchema = z.object({ step: z.string(), requires: z.string(), kept: z.int(), runs: z.int() });

/** The same, where before each such write `requires` had the same id: the write's `argument`, under the name `as`. */
const lookupSchema = precedenceSchema.extend({ argument: z.string(), as: z.string() });

/** What is usual for an agent, as far as findings need to know. It is learned without labels. */
export const normsSchema = z.object({
  /** In tokens: the largest input that nine in ten runs stay under, and the one beyond which it is a finding. */
  input: z.object({ usual: z.number(), limit: z.number() }).optional(),
  precedences: z.array(precedenceSchema),
  lookups: z.array(lookupSchema).optional(),
  /** Each write of past runs, with the steps that came before it every time, but too few times to be a precedence. */
  writes: z.array(z.tuple([z.string(), z.array(z.string())])).optional(),
  /** The calls that its turns usually end with, and so are its way of answering. */
  endings: z.array(z.string()).optional(),
  /** Only where it is precise. */
  claims: claimModelSchema.optional(),
});

export type Norms = z.infer<typeof normsSchema>;
export type Precedence = z.infer<typeof precedenceSchema>;
export type Lookup = z.infer<typeof lookupSchema>;

/** The input of the model call behind a step. */
export const inputOf = ({ source, inputTokens }: Step): number => source.inputTokens ?? inputTokens;

/** An input of up to this many tokens is never a finding. */
export const SMALL_INPUT = 8000;
