import { createHash, timingSafeEqual } from 'node:crypto';
import { Refusal } from './refusal.js';

const digest = (text: string): Buffer => createHash('sha256').update(text).digest();

/** Refuses a request whose Authorization header does not bear the token of this setting. */
export function requireToken(header: string | undefined, token: string, setting: string): void {
  const given = /^Bearer +(.+)$/i.exec(header ?? '')?.[1] ?? '';
  if (!timingSafeEqual(digest(given), digest(token)))
    throw new Refusal(401, `this route needs the header "Authorization: Bearer" with the ${setting}`);
}
