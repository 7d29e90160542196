// Whether a job's `rrule` fits its other fields.
import { quote } from '../support/invalid-value'
import type { Definition } from './job-fields'
import { zoneOf } from './job-zone'
import { inField, invalidField } from './rejection'
import { rruleOf } from './schedule'
import { parseRuleText, zoneInRule } from './time/rrule/rrule'
import { isKnownZone } from './time/zone'
import { refuseMisreadZone } from './time/zone-abbreviations'

/** The zone that the rule's DTSTART gives a job with that `timezone`. Throws a Rejection if the rule is malformed. */
export function checkedZoneOfRule(rrule: string, timezone: string | null): string | null {
  const zone = inField('rrule', () => zoneInRule(rrule))
  if (zone === null || zone === timezone) return zone
  // Outlook writes names such as "W. Europe Standard Time", for which `timezone` must stand.
  const isKnown = isKnownZone(zone)
  if (!isKnown && timezone !== null) return null
  if (!isKnown) {
    throw invalidField('rrule', `its TZID ${quote(zone)} is not an IANA name: give that zone's IANA name as timezone`)
  }
  if (timezone !== null) throw invalidField('rrule', `names another zone than ${quote(timezone)}: give only one`)
  inField('rrule', () => refuseMisreadZone(zone))
  return zone
}

/** Whether the rule needs no `timezone`. It does not parse the rule, whose faults are reported with its job's. */
export function namesKnownZone(rrule: string): boolean {
  const zone = /TZID="?([^:;"]+)/i.exec(rrule)?.[1]
  return zone !== undefined && isKnownZone(zone)
}

/** A rule that has no start counts from `createdAt`, and without that can only be checked for its spelling. */
export function checkRrule(definition: Definition, createdAt: number | undefined): void {
  if (definition.rrule === null) return
  const { start } = parseRuleText(definition.rrule)
  if (start?.zone === null && zoneOf(definition) === null) {
    throw invalidField('rrule', 'its DTSTART has no zone: add a TZID or a "Z", or give a timezone')
  }
  if ((start ?? definition.startAt ?? createdAt) !== undefined) rruleOf({ definition, createdAt: createdAt ?? 0 })
}
