// What the servers say about a whole namespace, in the library's spelling.

import { isObject } from '../model/field-readers'
import { camelCase } from './views'

type CamelCase<Name> = Name extends `${infer Start}_${infer Rest}` ? `${Start}${Capitalize<CamelCase<Rest>>}` : Name
type TimeName = 'from' | 'watermark' | 'waiting_since' | `${string}_at`

/** An answer of HTTP with its names in camelCase, and its times as Dates. */
export type InLibrary<Wire> = Wire extends readonly (infer Item)[]
  ? InLibrary<Item>[]
  : Wire extends object
    ? {
        [Name in keyof Wire as CamelCase<Name>]: Name extends TimeName
          ? Date | Extract<Wire[Name], null>
          : InLibrary<Wire[Name]>
      }
    : Wire

const TIME_NAME = /^(from|watermark|waiting_since|.*_at)$/

/** Only for answers in which no name is the user's own. */
export function namesFromWire<Wire>(wire: Wire): InLibrary<Wire> {
  if (Array.isArray(wire)) return wire.map(namesFromWire) as InLibrary<Wire>
  if (!isObject(wire)) return wire as InLibrary<Wire>
  const members = Object.entries(wire).map(([name, value]) => [
    camelCase(name),
    typeof value === 'string' && TIME_NAME.test(name) ? new Date(value) : namesFromWire(value),
  ])
  return Object.fromEntries(members) as InLibrary<Wire>
}
