/** How the spans made from a chat transcript carry what spans do not usually have. */
export const TRANSCRIPT = {
  id: 'transcript.id',
  outcome: 'transcript.outcome',
  scope: 'agent-fsm.transcript',
  /** The service of a transcript that names none. */
  service: 'transcripts',
} as const;
