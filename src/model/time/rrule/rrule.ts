import { InvalidValue, quote } from '../../../support/invalid-value'
import { Memo } from '../../../support/memo'
import { DAY_MS, HOUR_MS, MINUTE_MS, SECOND_MS } from '../duration'
import type { Recurrence } from '../recurrence'
import { DEFAULT_DST, type Dst, latestInstant, nextInstant, REAL_TIME, SEARCH_SPAN_MS } from '../wall-search'
import type { WallTimes } from '../wall-search'
import { Zone } from '../zone'
import { dayOf } from './days'
import { RuleSearch, shortPeriodMsOf } from './search'
import { readRuleText, type RuleParts, type RuleText, type RuleTime } from './syntax'

/** Bounds the walk that finds the last time of a rule with COUNT. It takes a few milliseconds. */
const COUNTING_STEPS_MAX = 100_000

const texts = new Memo<RuleText>(1000)
const rules = new Memo<Rrule>(2000)

export function parseRuleText(text: string): RuleText {
  return texts.get(text, () => readRuleText(text))
}

/** The zone that the rule's DTSTART names. Null for UTC, which is how programs print any instant. */
export function zoneInRule(text: string): string | null {
  const zone = parseRuleText(text).start?.zone ?? null
  return zone === 'UTC' ? null : zone
}

/** Whether DTSTART or an EXDATE is an instant, whose day and time of day then depend on the job's zone. */
export function namesInstants(text: string): boolean {
  const { start, exceptions } = parseRuleText(text)
  return [start, ...exceptions].some((time) => time !== null && isInstant(time, start))
}

/** The zone of DTSTART is the rule's, even if it is one of Outlook's names, for which the job's `timezone` stands. */
function isInstant({ zone, isDate }: RuleTime, start: RuleTime | null): boolean {
  return !isDate && zone !== null && (zone === 'UTC' || zone !== start?.zone)
}

/**
 * Where a rule that has no start begins: just after its job was created. It is rounded up, so that `BYHOUR=9` means
 * 09:00:00, and not some minutes past.
 */
export function defaultStartOf(text: string, zoneName: string, createdAt: number): number {
  const { parts } = parseRuleText(text)
  const wantedMs = parts.BYSECOND ? SECOND_MS : parts.BYMINUTE ? MINUTE_MS : parts.BYHOUR ? HOUR_MS : SECOND_MS
  const unitMs = Math.min(wantedMs, shortPeriodMsOf(parts) ?? Infinity)
  const offset = Zone.of(zoneName).offsetAt(createdAt)
  return (Math.floor((createdAt + offset) / unitMs) + 1) * unitMs - offset
}

/** Whether the rule means "so often". One that means times of day must not lose or repeat a run when clocks change. */
function followsRealTime(parts: RuleParts): boolean {
  const periodMs = shortPeriodMsOf(parts) ?? Infinity
  const namesTimesOfDay = parts.BYHOUR && (periodMs === HOUR_MS || parts.BYMINUTE)
  return periodMs * parts.INTERVAL <= HOUR_MS && !namesTimesOfDay
}

/** An RFC 5545 repeat rule in a time zone. */
export class Rrule implements Recurrence, WallTimes {
  readonly spanMs = SEARCH_SPAN_MS
  readonly zone: Zone
  readonly dst: Dst
  readonly startWall: number
  readonly search: RuleSearch
  private readonly lastWall: number
  private readonly exceptedWalls = new Set<number>()
  private readonly exceptedDays = new Set<number>()

  /** Refuses a rule that is malformed, too costly or can never fire. `startAt` counts if the text has no DTSTART. */
  static parse(text: string, zoneName: string, dst: Dst | null, startAt: number): Rrule {
    const parsed = parseRuleText(text)
    const key = `${zoneName} ${dst?.gap} ${dst?.repeat} ${parsed.start ? '' : startAt} ${text}`
    return rules.get(key, () => new Rrule(parsed, zoneName, dst, startAt))
  }

  private constructor(
    readonly text: RuleText,
    readonly zoneName: string,
    dst: Dst | null,
    startAt: number,
  ) {
    const { parts, start, exceptions } = text
    this.zone = Zone.of(zoneName)
    this.dst = followsRealTime(parts) ? REAL_TIME : (dst ?? DEFAULT_DST)
    this.startWall = start ? this.wallOf(start) : this.wallAt(Math.ceil(startAt / SECOND_MS) * SECOND_MS)
    this.search = new RuleSearch(parts, this.startWall)
    for (const time of exceptions) {
      if (time.isDate) this.exceptedDays.add(dayOf(time.wall))
      else this.exceptedWalls.add(this.wallOf(time))
    }
    const first = this.search.next(-Infinity)
    if (first === null) throw new InvalidValue(`${quote(text.rule)} can never fire: no time fits all of its parts`)
    const { COUNT, UNTIL } = parts
    const untilWall = UNTIL ? this.wallOf(UNTIL) + (UNTIL.isDate ? DAY_MS - 1 : 0) : Infinity
    this.lastWall = COUNT ? this.countOn(first, COUNT) : untilWall
  }

  next(after: number): number | null {
    return nextInstant(this, after)
  }

  latest(known: number, until: number): number {
    return latestInstant(this, known, until)
  }

  nextWall(after: number): number | null {
    for (let wall = after; wall < this.lastWall;) {
      const found = this.search.next(wall)
      if (found === null || found > this.lastWall) break
      if (this.exceptedDays.has(dayOf(found))) wall = (dayOf(found) + 1) * DAY_MS - 1
      else if (this.exceptedWalls.has(found)) wall = found
      else return found
    }
    return null
  }

  /** As RFC 5545 has it, a time that EXDATE leaves out still counts. */
  private countOn(first: number, count: number): number {
    let last = first
    for (let counted = 1; counted < count; counted++) {
      const next = this.search.next(last)
      if (next === null) break
      if (this.search.stepCount > COUNTING_STEPS_MAX) {
        throw new InvalidValue('is too costly to follow with that COUNT: give UNTIL or max_runs instead')
      }
      last = next
    }
    return last
  }

  private wallOf(time: RuleTime): number {
    const { wall, zone } = time
    if (!isInstant(time, this.text.start)) return wall
    const other = Zone.named(zone!)
    return this.wallAt(other.instantsAt(wall)[0] ?? wall - other.offsetAt(wall - DAY_MS))
  }

  private wallAt(instant: number): number {
    return instant + this.zone.offsetAt(instant)
  }
}
