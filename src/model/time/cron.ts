import { InvalidValue, quote } from '../../support/invalid-value'
import { Memo } from '../../support/memo'
import { nextWallTime, SEARCH_SPAN_MS } from './cron-calendar'
import { readCronText } from './cron-dialects'
import { type CronPattern, parseCronPattern, withHashes } from './cron-syntax'
import { DAY_MS, SECOND_MS } from './duration'
import type { Recurrence } from './recurrence'
import { TIME_MAX } from './time'
import { Zone } from './zone'

const crons = new Memo<Cron>(10_000)
/** Cached, so that a million jobs with the same expression and the same last run need only one search. */
const occurrences = new Memo<number | null>(10_000)

/** What a fixed time does when the clocks skip it, and when they repeat it. */
export interface Dst {
  gap: 'shift' | 'skip'
  repeat: 'first' | 'last' | 'both'
}

/** As in Vixie cron: a skipped time fires once, when the gap ends, and a repeated time fires only the first time. */
export const DEFAULT_DST: Dst = { gap: 'shift', repeat: 'first' }

const HAS_HASH = /(^|[\s,(])h/i

/** A cron expression in a time zone. With `*` in the minute or hour, it follows real time through a clock change. */
export class Cron implements Recurrence {
  private constructor(
    private readonly key: string,
    readonly fields: readonly string[],
    readonly timezone: string,
    readonly pattern: CronPattern,
    private readonly zone: Zone,
    private readonly dst: Dst,
  ) {}

  /** Refuses an expression that is malformed or can never fire. `seed` decides what `H` stands for. */
  static parse(expression: string, timezone: string | null, dst: Dst | null = null, seed = ''): Cron {
    const key = `${timezone} ${dst?.gap} ${dst?.repeat} ${expression}${HAS_HASH.test(expression) ? `\n${seed}` : ''}`
    return crons.get(key, () => {
      const text = readCronText(expression)
      if (text.zone && (timezone ?? text.zone) !== text.zone) {
        throw new InvalidValue(`${quote(expression)} names another zone than ${quote(timezone)}: give only one`)
      }
      const [zoneName, fields] = [text.zone ?? timezone ?? 'UTC', withHashes(text.fields, seed)]
      const [zone, pattern] = [Zone.named(zoneName), parseCronPattern(fields)]
      if (nextWallTime(pattern, -1) === null) {
        throw new InvalidValue(`${quote(expression)} can never fire: none of its months has such a day`)
      }
      return new Cron(key, fields, zoneName, pattern, zone, dst ?? DEFAULT_DST)
    })
  }

  /** The first occurrence after an instant, or null if there is none. */
  next(after: number): number | null {
    return occurrences.get(`${Math.floor(after / SECOND_MS)} ${this.key}`, () => this.search(after))
  }

  /** The last occurrence at or before `until`. `known` must be an occurrence at or before `until`. */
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

  /**
   * Walks forward through periods of constant UTC offset. Steps are at most a day, so that no clock change is missed,
   * except that the search jumps ahead to two days before a distant candidate.
   */
  private search(start: number): number | null {
    const { pattern, zone } = this
    let after = start
    let offset = zone.offsetAt(after)
    for (;;) {
      const wall = nextWallTime(pattern, after + offset)
      // Without this limit, the search for a time that the clocks skip every year would never end.
      const isPastSearchLimit = !pattern.years && after - start > SEARCH_SPAN_MS
      if (wall === null || wall - offset > TIME_MAX || isPastSearchLimit) return null
      const candidate = wall - offset
      const change = zone.firstChange(offset, after, Math.min(candidate, after + DAY_MS))

      if (change !== null) {
        offset = zone.offsetAt(change)
        const isSkipped = wall < change + offset && candidate >= change
        if (isSkipped && !pattern.followsRealTime && this.dst.gap === 'shift') return change
        after = change - 1
      } else if (candidate > after + DAY_MS) {
        after = Math.max(after + DAY_MS, candidate - 2 * DAY_MS)
        offset = zone.offsetAt(after)
      } else if (pattern.followsRealTime || this.isWantedPass(wall, candidate)) {
        return candidate
      } else {
        after = candidate
      }
    }
  }

  private isWantedPass(wall: number, instant: number): boolean {
    const { repeat } = this.dst
    return repeat === 'both' || this.zone.instantsAt(wall).at(repeat === 'first' ? 0 : -1) === instant
  }
}
