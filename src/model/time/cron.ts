import { InvalidValue, quote } from '../../support/invalid-value'
import { Memo } from '../../support/memo'
import { nextWallTime } from './cron-calendar'
import { readCronText } from './cron-dialects'
import { type CronPattern, parseCronPattern, withHashes } from './cron-syntax'
import { SECOND_MS } from './duration'
import type { Recurrence } from './recurrence'
import {
  DEFAULT_DST,
  type Dst,
  latestInstant,
  nextInstant,
  REAL_TIME,
  SEARCH_SPAN_MS,
  type WallTimes,
} from './wall-search'
import { Zone } from './zone'

const crons = new Memo<Cron>(10_000)
/** Cached, so that a million jobs with the same expression and the same last run need only one search. */
const occurrences = new Memo<number | null>(10_000)

const HAS_HASH = /(^|[\s,(])h/i

/** A cron expression in a time zone. With `*` in the minute or hour, it follows real time through a clock change. */
export class Cron implements Recurrence {
  private constructor(
    private readonly key: string,
    readonly fields: readonly string[],
    readonly timezone: string,
    readonly pattern: CronPattern,
    private readonly times: WallTimes,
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
      return new Cron(key, fields, zoneName, pattern, {
        zone,
        dst: pattern.followsRealTime ? REAL_TIME : (dst ?? DEFAULT_DST),
        spanMs: pattern.years ? Infinity : SEARCH_SPAN_MS,
        nextWall: (after) => nextWallTime(pattern, after),
      })
    })
  }

  next(after: number): number | null {
    return occurrences.get(`${Math.floor(after / SECOND_MS)} ${this.key}`, () => nextInstant(this.times, after))
  }

  latest(known: number, until: number): number {
    return latestInstant(this.times, known, until)
  }
}
