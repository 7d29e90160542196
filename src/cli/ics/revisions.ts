import { groupBy } from '../../support/group-by'
// A file can hold several versions of an event, as one does that was joined from exports or from invitations.
import { DAY_MS } from '../../model/time/duration'
import { InvalidValue } from '../../support/invalid-value'
import { type Component, inEvent, nameOf } from './components'
import { readTime } from './times'

const TIMING_PROPERTIES = ['DTSTART', 'DTEND', 'DURATION', 'RRULE', 'RDATE', 'EXDATE', 'EXRULE']
/** Events with the same title that are further apart than this are taken for one holiday in different years. */
const MOVE_MS_MAX = 180 * DAY_MS

export function isCancelled(event: Component): boolean {
  return /^CANCELLED$/i.test(event.text('STATUS') ?? '') || /^CANCEL$/i.test(event.parent?.text('METHOD') ?? '')
}

/**
 * Of events that share a UID, returns the latest version: by SEQUENCE, and then by the time of the last change. It
 * returns several if they are plainly different events, since some holiday feeds give all their events one UID.
 */
export function latestOf(versions: readonly Component[]): Component[] {
  if (versions.length < 2) return [...versions]
  const highest = withGreatest(versions, (event) => Number(event.text('SEQUENCE')) || 0)
  const latest = withGreatest(highest, changeTimeOf)
  const titles = new Set(latest.map(titleOf))
  const starts = new Set(latest.map(startOf))
  const unrelated = highest.find((event) => !titles.has(titleOf(event)) && !starts.has(startOf(event)))
  if (unrelated && !latest.some(isCancelled)) throw undecided(unrelated, latest[0]!)
  for (const namesakes of groupBy(latest, titleOf).values()) {
    namesakes.sort((left, right) => startOf(left) - startOf(right))
    for (const [index, later] of namesakes.slice(1).entries()) {
      const earlier = namesakes[index]!
      const isFarApart = startOf(later) - startOf(earlier) > MOVE_MS_MAX
      if (!isFarApart && timingOf(earlier) !== timingOf(later)) throw undecided(earlier, later)
    }
  }
  const [cancelled, standing] = [latest.find(isCancelled), latest.find((event) => !isCancelled(event))]
  if (cancelled && standing && titleOf(cancelled) === undefined) throw undecided(standing, cancelled)
  return latest
}

function withGreatest(events: readonly Component[], rankOf: (event: Component) => number): Component[] {
  const greatest = events.reduce((rank, event) => Math.max(rank, rankOf(event)), -Infinity)
  return events.filter((event) => rankOf(event) === greatest)
}

function wallTimeOf(event: Component, ...names: string[]): number | undefined {
  const [property] = names.flatMap((name) => event.all(name))
  return property && inEvent(event, () => readTime(property, event).wall)
}

const changeTimeOf = (event: Component): number => wallTimeOf(event, 'LAST-MODIFIED', 'DTSTAMP') ?? 0
const startOf = (event: Component): number => wallTimeOf(event, 'DTSTART') ?? NaN
const titleOf = (event: Component): string | undefined => event.text('SUMMARY')

function timingOf(event: Component): string {
  return JSON.stringify([isCancelled(event), TIMING_PROPERTIES.map((name) => event.all(name))])
}

function undecided(one: Component, other: Component): InvalidValue {
  return new InvalidValue(
    `${nameOf(one)} and ${nameOf(other)} have the same UID and SEQUENCE, so one may replace the other: delete the old one, or give each its own UID`,
  )
}
