// Who is asking, and what they may see and do.
import { createHash, timingSafeEqual } from 'node:crypto';
import type { Config } from '../../config/schema.js';
import { isWithin } from '../../insights/runs/filter.js';
import type { Access } from '../../insights/runs/views.js';
import { HttpError } from '../http-error.js';

export const FULL_ACCESS: Access = { role: 'write' };

const digest = (text: string): Buffer => createHash('sha256').update(text).digest();

const bears = (header: string | undefined, token: string): boolean =>
  timingSafeEqual(digest(/^Bearer +([^ ].*)$/i.exec(header ?? '')?.[1] ?? ''), digest(token));

/** Refuses a request whose Authorization header does not bear the token of this setting. */
export function requireToken(header: string | undefined, token: string, setting: string): void {
  if (!bears(header, token))
    throw new HttpError(401, `this route needs the header "Authorization: Bearer" with the ${setting}`);
}

export const hasTokens = ({ api_token, tokens }: Config): boolean => api_token !== undefined || tokens.length > 0;

/** Nothing, if the header bears none of the API's tokens. */
export function accessOf({ api_token, tokens }: Config, authorization: string | undefined): Access | undefined {
  if (api_token && bears(authorization, api_token)) return FULL_ACCESS;
  const entry = tokens.find(({ token }) => bears(authorization, token));
  return entry && { role: entry.role, services: entry.services.includes('*') ? undefined : entry.services };
}

export function requireAccess(config: Config, authorization: string | undefined): Access {
  const access = accessOf(config, authorization);
  if (access) return access;
  if (authorization) throw new HttpError(401, 'that token is wrong; it is neither the api_token nor one of the tokens');
  throw new HttpError(
    401,
    'this route needs the header "Authorization: Bearer" with the api_token or one of the tokens',
  );
}

export const sees = ({ services }: Access, service: string): boolean => isWithin({ services }, { service });

/** The answer rests on the token alone, so it does not tell whether there is such a service. An empty list would say that all is well. */
export function requireService(access: Access, service: string): void {
  if (!sees(access, service))
    throw new HttpError(403, `this token is only for these services: ${access.services!.join(', ')}`);
}
