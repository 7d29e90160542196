// What a request changes about some settings, as the audit log records it.
import { isDeepStrictEqual } from 'node:util'
import type { SettingChanges } from '../model/audit'

/** The members of `wanted` that differ from `current`. One that is undefined is not asked for. */
export function changesOf(current: object | undefined, wanted: object): SettingChanges {
  const changes: SettingChanges = {}
  for (const [name, to] of Object.entries(wanted) as [string, unknown][]) {
    const from = (current as Record<string, unknown> | undefined)?.[name] ?? null
    if (to === undefined || isDeepStrictEqual(from, to)) continue
    const areLists = Array.isArray(from) && Array.isArray(to)
    changes[name] = areLists ? { from: without(from, to), to: without(to, from) } : { from, to }
  }
  return changes
}

/** Writing the rest too could undo another caller's change, of which the audit log would then say nothing. */
export function onlyChanged<Wanted extends object>(wanted: Wanted, changes: SettingChanges): Partial<Wanted> {
  return Object.fromEntries(Object.entries(wanted).filter(([name]) => name in changes)) as Partial<Wanted>
}

function without(items: unknown[], others: unknown[]): unknown[] {
  const unwanted = new Set(others)
  return items.filter((item) => !unwanted.has(item))
}
