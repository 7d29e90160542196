import { createHash, randomBytes } from 'node:crypto'
import { type AllowedTypes, type Grant, type Role, typesGranted } from '../model/access'

export interface Caller {
  /** Its name in events and in the audit log. */
  actor: string
  grants: Grant[]
  /** It may use the servers' own routes, and pass another caller's request on. */
  isServer?: true
}

export interface Denial {
  code: 'unauthorized' | 'forbidden' | 'read_only' | 'forbidden_origin' | 'not_ready'
  detail: string
}

/** The names of the callers that are not in the access file, which may therefore not use them. */
export const BUILT_IN_ACTORS = { anonymous: 'anonymous', token: 'token', readToken: 'read-token', server: 'server' }

/** What a route asks of its caller. */
export interface Need {
  /** `any` is for every caller that is known, and `server` for the other servers. */
  role: Role | 'any' | 'server'
  /** Without this, the route is closed to a caller whose role has `types`. */
  takesSomeTypes?: true
}

/** The types for which the caller may use the route. */
export function authorize(
  { actor, grants, isServer }: Caller,
  { role, takesSomeTypes }: Need,
): { allowedTypes: AllowedTypes } | Denial {
  if (role === 'any') return { allowedTypes: null }
  if (role === 'server') {
    return isServer ? { allowedTypes: null } : { code: 'forbidden', detail: 'only servers may use this route' }
  }
  const allowedTypes = typesGranted(grants, role)
  if (allowedTypes === null || (allowedTypes !== undefined && takesSomeTypes)) return { allowedTypes }
  if (allowedTypes !== undefined) {
    return {
      code: 'forbidden',
      detail: `this needs the role ${role} for all types, and ${actor} has it for ${allowedTypes}`,
    }
  }
  const roles = [...new Set(grants.map((grant) => grant.role))].join(' and ')
  if (roles === 'read') return { code: 'read_only', detail: `this needs the role ${role}, and ${actor} may only read` }
  return { code: 'forbidden', detail: `this needs the role ${role}, and ${actor} has ${roles}` }
}

export function newToken(prefix: string): string {
  return prefix + randomBytes(32).toString('base64url')
}

/** Tokens are looked up by this, so the time that a lookup takes reveals nothing about a token. */
export function sha256Of(token: string): string {
  return createHash('sha256').update(token).digest('hex')
}
