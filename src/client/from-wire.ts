// The servers' answers and events in the library's spelling: camelCase, with Dates.
import { isObject } from '../model/field-readers'

type CamelCase<Name> = Name extends `${infer Start}_${infer Rest}` ? `${Start}${Capitalize<CamelCase<Rest>>}` : Name

type TimeName = `${'' | `${string}_`}${'at' | 'since' | 'until' | 'scheduled_time'}` | 'from' | 'watermark'
const TIME_NAME = /^((.*_)?(at|since|until|scheduled_time)|from|watermark)$/

/** These hold the user's own data, in which no name or value may change. */
type UserDataName = 'payload' | 'result' | 'headers' | 'checkpoint' | 'changes' | 'details'
const USER_DATA_NAME = /^(payload|result|headers|checkpoint|changes|details)$/

/** What `fromWire` returns. */
export type InLibrary<Wire> = Wire extends readonly (infer Item)[]
  ? InLibrary<Item>[]
  : Wire extends object
    ? {
        [Name in keyof Wire as CamelCase<Name>]: Name extends TimeName
          ? Date | Extract<Wire[Name], null>
          : Name extends UserDataName
            ? Wire[Name]
            : InLibrary<Wire[Name]>
      }
    : Wire

export function camelCase(name: string): string {
  return name.replace(/_(.)/g, (_, letter: string) => letter.toUpperCase())
}

/** Converts names and times at every depth. So it is not for an object whose names are the user's, such as job types. */
export function fromWire<Wire>(wire: Wire): InLibrary<Wire> {
  if (Array.isArray(wire)) return wire.map(fromWire) as InLibrary<Wire>
  if (!isObject(wire)) return wire as InLibrary<Wire>
  const members = Object.entries(wire).map(([name, value]) => [camelCase(name), memberFromWire(name, value)])
  return Object.fromEntries(members) as InLibrary<Wire>
}

/** HTTP has times in ISO 8601, and events have epoch milliseconds. */
function memberFromWire(name: string, value: unknown): unknown {
  if (typeof value === 'string' || typeof value === 'number') return TIME_NAME.test(name) ? new Date(value) : value
  return USER_DATA_NAME.test(name) ? value : fromWire(value)
}
