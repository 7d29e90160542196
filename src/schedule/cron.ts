import { nextWallTime } from './cron-calendar'
import { type CronPattern, parseCronPattern } from './cron-syntax'
import { DAY_MS, SECOND_MS } from './duration'
import { InvalidValue, quote } from './invalid-value'
import { Memo } from './memo'
import { TIME_MAX } from './time'
import { Zone } from './zone'

const crons = new Memo<Cron>(10_000)
/** A million jobs that share an expression and an instant cost one search. */
const occurrences = new Memo<number | null>(10_000)

/**
 * A cron expression in a time zone. Clock changes follow Vixie cron: a fixed time in a gap fires once, as the gap
 * ends; a repeated fixed time fires on the first pass; `*` in the minute or hour follows real time.
 */
export class Cron {
  private constructor(
    private readonly key: string,
    private readonly pattern: CronPattern,
    private readonly zone: Zone,
  ) {}

  /** Refuses an expression that is malformed or can never fire. */
  static parse(expression: string, timezone: string | null): Cron {
    const zone = Zone.named(timezone ?? 'UTC')
    const key = `${timezone ?? 'UTC'} ${expression}`
    return crons.get(key, () => {
      const pattern = parseCronPattern(expression)
      if (nextWallTime(pattern, 0) === null) {
        throw new InvalidValue(`${quote(expression)} can never fire: none of its months has such a day`)
      }
      return new Cron(key, pattern, zone)
    })
  }

  /** The first occurrence after an instant, or null if there is none before the year 10000. */
  next(after: number): number | null {
    return occurrences.get(`${Math.floor(after / SECOND_MS)} ${this.key}`, () => this.search(after))
  }

  /** The last occurrence at or before `until`, given an occurrence that is no later than that. */
  latest(known: number, until: number): number {
    let [latest, noneAfter] = [known, until]
    while (noneAfter - latest >= SECOND_MS) {
      const middle = Math.floor((latest + noneAfter) / 2)
      const found = this.search(middle)
      if (found !== null && found <= until) latest = found
      else noneAfter = middle
    }
    return latest
  }

  /** Walks forward through stretches of constant offset, at most a day at a time while it matters. */
  private search(start: number): number | null {
    const { pattern, zone } = this
    let after = start
    let offset = zone.offsetAt(after)
    for (;;) {
      const wall = nextWallTime(pattern, after + offset)
      if (wall === null || wall - offset > TIME_MAX) return null
      const candidate = wall - offset
      const change = zone.firstChange(offset, after, Math.min(candidate, after + DAY_MS))

      if (change !== null) {
        offset = zone.offsetAt(change)
        const isSkipped = wall < change + offset && candidate >= change
        if (isSkipped && !pattern.followsRealTime) return change
        after = change - 1
      } else if (candidate > after + DAY_MS) {
        after = Math.max(after + DAY_MS, candidate - 2 * DAY_MS)
        offset = zone.offsetAt(after)
      } else if (pattern.followsRealTime || zone.instantsAt(wall)[0] === candidate) {
        return candidate
      } else {
        after = candidate
      }
    }
  }
}
