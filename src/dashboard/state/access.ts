import { type AccessView, allowsType, type Role, typesGranted } from '../../model/access'
import { Signal } from './signal'

/** Who is signed in. Null until the server has said. */
export const caller = new Signal<AccessView | null>(null)

/** In place of a type, for a request that the servers narrow to the caller's own types. */
export const SOME_TYPE = Symbol('some type')

export interface Need {
  role: Role
  /** The job type that is touched. Without one, the role is needed for all types. */
  type?: string | typeof SOME_TYPE
}

/** Why the caller may not do something, or null if they may. */
export function denialOf(access: AccessView | null, { role, type }: Need): string | null {
  if (!access) return 'Checking what you may do…'
  const allowed = typesGranted(access.grants, role)
  if (allowed === undefined) {
    const roles = [...new Set(access.grants.map((grant) => grant.role))].join(' and ')
    return `This needs the role ${role}, and you have ${roles}.`
  }
  if (type === SOME_TYPE || allowsType(allowed, type)) return null
  return `This needs the role ${role} for ${type ?? 'all types'}, and you have it for ${allowed!.replaceAll(',', ', ')}.`
}

/** A hook for `denialOf` whoever is signed in. */
export function useDenial(need: Need): string | null {
  return denialOf(caller.use(), need)
}
