import { spoken } from '../risk/loop.js';

/** Each feature of risk/features.ts, for people. */
const WHOLE: Record<string, string> = {
  cross_entropy: "How unlike a good run's path it is, on average",
  largest_surprise: 'How unusual its oddest step is',
  surprise_drift: 'How much odder its second half is than its first',
  least_probability: 'How common its oddest step is',
  high_surprise_share: 'The share of its steps that are unusual',
  user_share: 'How often the user speaks',
  mean_user_size: "The mean length of the user's messages",
  longest_user_size: "The length of the user's longest message",
  steps: 'The number of steps',
  distinct: 'The number of different actions',
  cycle_rate: 'How often it returns to an earlier action',
  calls: 'The number of tool calls',
  errors: 'The number of failed steps',
  error_rate: 'The share of steps that fail',
  error_streak: 'Failures in a row at the end',
  longest_error_streak: 'The most failures in a row',
  recent_errors: 'Failures in the last few steps',
  stay: 'Steps in a row of the last action',
  longest_stay: 'The most steps in a row of one action',
  repeats: 'The number of calls that it had made before',
  repeat_rate: 'The share of calls that it had made before',
  idle_repeats: 'Calls repeated with the same result',
  recent_repeats: 'Repeated calls in the last few steps',
  similarity: 'How alike its calls of a tool are',
  last_similarity: 'How like earlier ones its last call is',
  input_tokens: 'Input tokens in all',
  context_tokens: 'The size of its last prompt',
  message_size: 'How much the agent writes in all',
  mean_message: "The mean length of the agent's messages",
  argument_size: 'The size of all arguments',
  result_size: 'The size of all results',
  user_turns: 'The number of user messages',
  user_size: 'How much the user writes in all',
  last_user_size: "The length of the user's last message",
  trajectory_risk: 'Repetition and mismatched answers in its worst steps (TRACER)',
  step_risk: 'Repetition or a mismatched answer in its last step (TRACER)',
  uncertainty: 'How unsure the model is of its words',
  repetition: 'How much a step repeats the words of those before',
  result_gap: 'How little results have in common with their calls',
  user_gap: 'How little the user says of what the agent asked',
  last_message: "The length of the agent's last message",
  last_result: 'The size of the last result',
};

const BY_STATE: Record<string, (state: string) => string> = {
  share: (state) => `The share of steps that are ${state}`,
  visits: (state) => `The number of ${state} steps`,
  mean_message: (state) => `The mean length of the agent's message at ${state}`,
  longest_message: (state) => `The length of the agent's longest message at ${state}`,
  error_rate: (state) => `How often ${state} fails`,
  last: (state) => `Ending on ${state}`,
  mean_result: (state) => `The mean size of the results of ${state}`,
  mean_arguments: (state) => `The mean size of the input to ${state}`,
};

export function featureInWords(feature: string): string | undefined {
  const [, name = '', symbol = ''] = /^(\w+) of (.*)$/s.exec(feature) ?? [];
  return WHOLE[feature] ?? BY_STATE[name]?.(`“${spoken(symbol)}”`);
}
