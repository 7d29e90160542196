// Who may do what over HTTP. Routes check the role. Shards check the types, since only they know a job's type for sure.
import { Memo } from '../support/memo'
import type { Changes } from './definition'
import { LIMITS } from './limits'
import { invalidField, Rejection } from './rejection'
import { AllowList } from './server-settings'
import { MESSAGE_TYPE } from './target'

export const ROLES = ['monitor', 'read', 'work', 'schedule', 'operate'] as const
export type Role = (typeof ROLES)[number]

const INCLUDED_ROLES: Record<Role, readonly Role[]> = {
  monitor: ['monitor'],
  read: ['monitor', 'read'],
  work: ['work'],
  schedule: ['monitor', 'read', 'schedule'],
  operate: ROLES,
}

export interface Grant {
  role: Role
  /** Patterns in which `*` stands for any text. Null for all types. */
  types: string[] | null
}

/** As `GET /access` shows a caller. */
export interface AccessView {
  actor: string
  right: 'read' | 'write'
  grants: Grant[]
}

/** The types that a caller may touch: patterns with commas between, or null for all. As text, it fits in any record. */
export type AllowedTypes = string | null

/** The types for which any of the grants gives the role. Undefined if none gives it. */
export function typesGranted(grants: readonly Grant[], role: Role): AllowedTypes | undefined {
  const fitting = grants.filter((grant) => INCLUDED_ROLES[grant.role].includes(role))
  if (fitting.length === 0) return undefined
  const patterns = new Set(fitting.flatMap(({ types }) => types ?? '*'))
  return patterns.has('*') ? null : [...patterns].sort().join()
}

/** Matching a pattern takes time that grows with the power of its stars. */
const PATTERN = /^[\w.-]*(\*[\w.-]*){0,3}$/

export function isTypePattern(text: string): boolean {
  return text !== '' && text.length <= LIMITS.typeLength && PATTERN.test(text)
}

/** For a value from a record, which any producer can have written. One that no server would write allows no type. */
export function readAllowedTypes(value: unknown): string | undefined {
  if (value == null) return undefined
  const isValid = typeof value === 'string' && value.length <= LIMITS.grantedTypesLength
  return isValid && value.split(',').every(isTypePattern) ? value : ''
}

const allowLists = new Memo<AllowList>(1000)

/** What has no known type is only for those who may touch all types. */
export function allowsType(allowed: AllowedTypes | undefined, type: string | null | undefined): boolean {
  if (allowed == null) return true
  return type != null && allowLists.get(allowed, () => new AllowList(allowed.split(','))).allows(type)
}

/** Whether an operation touches only allowed types: by the type that it names, or by the types of whoever began it. */
export function allowsOperation(
  allowed: AllowedTypes,
  type: string | null | undefined,
  its: AllowedTypes | undefined,
): boolean {
  return (type ?? its ?? '*').split(',').every((pattern) => allowsType(allowed, pattern))
}

export function refuseOtherType(allowed: AllowedTypes, type: string, field = 'type'): void {
  if (allowsType(allowed, type)) return
  throw invalidField(field, `the caller may not use the type ${type}, only ${allowed}`, 'forbidden')
}

/** Checks what a command itself names. A target is no topic of one type's, so it takes the type of delayed messages. */
export function refuseChangesOfOtherTypes(allowed: AllowedTypes, { type, target }: Changes): void {
  if (type != null) refuseOtherType(allowed, type)
  if (target) refuseOtherType(allowed, MESSAGE_TYPE, 'target')
}

/** It does not name the job's type, which the caller may not know. */
export function jobOfOtherType(jobId: string): Rejection {
  return new Rejection('forbidden', `the job ${JSON.stringify(jobId)} is of a type that the caller may not use`)
}
