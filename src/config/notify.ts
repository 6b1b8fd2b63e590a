import { z } from 'zod';
import { headersSchema, httpUrl, seconds, section } from './parts.js';

/** For a URL that is called without a login, or that goes into logs, reports and notifications as a link. */
export const withoutLogin = <Url extends z.ZodType<string>>(url: Url): Url =>
  url.refine((given) => !/^[^/]*\/\/[^/?#]*@/.test(given), 'a user name or password in the URL is not supported');

export const hookUrl = withoutLogin(httpUrl);

const targetSchema = z
  .strictObject({
    url: hookUrl,
    format: z.enum(['json', 'slack', 'pagerduty', 'alertmanager']).default('json'),
    headers: headersSchema.default({}),
    routing_key: z.string().min(1).optional(),
    services: z.array(z.string()).default(['*']),
    events: z.array(z.enum(['problem', 'rule', 'release', 'alarm'])).default(['problem', 'rule', 'release']),
  })
  .refine(({ format, routing_key }) => (format === 'pagerduty') === (routing_key !== undefined), {
    path: ['routing_key'],
    error: "the format pagerduty needs its integration's routing_key, and no other format takes one",
  });

export type Target = z.output<typeof targetSchema>;

export const notifySchema = section({
  to: z
    .array(targetSchema)
    .default([])
    .describe(
      'Where notifications go, each as a `url` with a `format`, and any of `headers`, `routing_key`, `services` and `events`.',
    ),
  console_url: withoutLogin(httpUrl)
    .optional()
    .describe('Where people reach the console. With it, notifications link there.'),
  group_seconds: seconds(30, 'How often to look for problems to tell of. The runs of one problem make one message.'),
  repeat_seconds: seconds(3600, 'The least time between two messages about a rule that is broken again.'),
  quiet_seconds: seconds(86_400, 'A problem that raises no alarm for this long is over, and is news when it returns.'),
});

type Notify = z.output<typeof notifySchema>;

/** `alarm.webhook_url` is shorthand for one more target. */
export const withWebhook = (notify: Notify, url: string | undefined): Notify =>
  url ? { ...notify, to: [...notify.to, targetSchema.parse({ url, events: ['alarm', 'release'] })] } : notify;
