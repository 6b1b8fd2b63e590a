/** Why a finding or a rule cannot tell. Archives hold these names, so each keeps its meaning for good. */
export const REASONS = [
  'no_content',
  'content_cut',
  'attributes_dropped',
  'attachment',
  'error_redacted',
  'spans_missing',
  'no_model_calls',
  'no_history',
  'no_finish_reason',
  'no_tokens',
  'no_price',
  'no_model',
  'too_few_runs',
  'unknown_wording',
  'too_long',
  'still_open',
  'switched_off',
  'not_recorded',
  'read_before_rule',
  'too_costly',
  'unknown_error',
  'may_be_waiting',
] as const;

export type Reason = (typeof REASONS)[number];
