import { z } from 'zod';

export const roleSchema = z.enum(['read', 'write']);

export const tokensSchema = z
  .array(
    z.strictObject({
      token: z.string().regex(/^[!-~]+$/, 'expected printable ASCII without spaces'),
      role: roleSchema.default('read'),
      services: z.array(z.string().min(1)).min(1).default(['*']),
    }),
  )
  .refine((all) => new Set(all.map(({ token }) => token)).size === all.length, 'two entries have the same token')
  .default([])
  .describe(
    '[More tokens for the API](service.md#tokens), each as a `token` with a `role` (`read` or `write`) and the `services` that it may see. `*` stands for any text.',
  );
