import { z } from 'zod';

export const REGISTRY_FORMAT = { format: 'agent-fsm-registry', version: 1 } as const;

/** What the gate remembers of one agent. */
const memorySchema = z.object({
  /** Runs that no candidate is trained on or may do worse on, by key, with the outcome that they had when chosen. */
  protected: z.record(z.string(), z.enum(['success', 'failure', 'unknown'])).default({}),
  /** The versions that were promoted while those runs stood, oldest first. */
  lineage: z.array(z.string()).default([]),
  /** Runs from before this time show an agent that has since changed wholesale. */
  since: z.number().default(0),
  drift: z.object({ since: z.number(), cause: z.string() }).optional(),
});

const versionSchema = z.string().regex(/^[0-9a-f]+$/);

export const registryStateSchema = z.object({
  format: z.literal(REGISTRY_FORMAT.format),
  version: z.literal(REGISTRY_FORMAT.version),
  /** Oldest first. */
  versions: z
    .array(z.object({ version: versionSchema, at: z.string(), source: z.enum(['file', 'rebuild']) }))
    .default([]),
  current: versionSchema.optional(),
  /** No rebuild replaces a pinned version. */
  pinned: z.boolean().default(false),
  /** The last version that came from `--model`. */
  imported: versionSchema.optional(),
  /** By identity key. */
  agents: z.record(z.string(), memorySchema).default({}),
});

export type AgentMemory = z.infer<typeof memorySchema>;
export type RegistryState = z.infer<typeof registryStateSchema>;

export const emptyMemory = (): AgentMemory => memorySchema.parse({});
