import { Rejection } from './rejection'

// A namespace's format says which features it has, and how its rows are stored. A server reads every format up to its
// own, and writes the namespace's. So old and new servers can share a namespace until `duewheel upgrade` is run.

/** The format of a new namespace. */
export const LATEST_FORMAT = 2

/** A field that a command uses, and the namespace format that the field needs. */
export interface FormatRequirement {
  field: string
  format: number
}

/** Before an upgrade, a server of an earlier release could get the command, and would ignore or reject the field. */
export function refuseUnmetRequirement(requirement: FormatRequirement | undefined, format: number): void {
  if (!requirement || requirement.format <= format) return
  const { field } = requirement
  const cause = `${field}: needs format ${requirement.format}, and this namespace has format ${format}`
  throw new Rejection('needs_upgrade', `${cause}: once all servers have this release, run "duewheel upgrade"`, field)
}
