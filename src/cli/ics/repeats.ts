import type { Range } from '../../model/time/opening-hours'
import { InvalidValue, quote } from '../../support/invalid-value'
import { messageOf } from '../../support/logger'
import { RRuleTemporal } from './libraries'

/** These bound the search for a rule's occurrences, in periods and in dates. A daily rule may be a century old. */
const SEARCH_LIMITS = { maxIterations: 50_000, maxCandidateEvaluations: 100_000 }
/** The library ignores a part that it does not know, and a value that is out of range. */
const RULE_PARTS: Partial<Record<string, RegExp>> = {
  FREQ: /^(YEARLY|MONTHLY|WEEKLY|DAILY)$/,
  INTERVAL: /^0*[1-9]\d*$/,
  COUNT: /^0*[1-9]\d*$/,
  UNTIL: /./,
  WKST: /^(MO|TU|WE|TH|FR|SA|SU)$/,
  BYDAY: /^([+-]?(0?[1-9]|[1-4]\d|5[0-3]))?(MO|TU|WE|TH|FR|SA|SU)$/,
  BYMONTH: /^(0?[1-9]|1[0-2])L?$/,
  BYMONTHDAY: /^[+-]?(0?[1-9]|[12]\d|3[01])$/,
  BYYEARDAY: /^[+-]?0*[1-9]\d{0,2}$/,
  BYWEEKNO: /^[+-]?(0?[1-9]|[1-4]\d|5[0-3])$/,
  BYSETPOS: /^[+-]?0*[1-9]\d{0,2}$/,
  BYHOUR: /^([01]?\d|2[0-3])$/,
  BYMINUTE: /^[0-5]?\d$/,
  BYSECOND: /^[0-5]?\d$/,
  // Not CHINESE: Node estimates its new moons, and is a day out in some years, such as 2027.
  RSCALE: /^(GREGORIAN|HEBREW|INDIAN)$/,
  SKIP: /^(OMIT|BACKWARD|FORWARD)$/,
}

/** An RRULE. It works in wall times, so that a day off keeps its hours when the clocks change. */
export class RepeatRule {
  private readonly parts: Partial<Record<string, string>> = {}

  constructor(private readonly text: string) {
    for (const part of text.toUpperCase().replace(/\s/g, '').split(';')) {
      if (part === '' || part.startsWith('X-')) continue
      const [name = '', values = ''] = part.split('=')
      if (name in this.parts || !values.split(',').every((value) => RULE_PARTS[name]?.test(value))) {
        throw new InvalidValue(`${quote(part)} cannot be used in a rule for days off`)
      }
      this.parts[name] = values
    }
    if (!this.parts.FREQ) throw new InvalidValue(`its rule ${quote(text)} has no FREQ`)
    // The library would convert every day since the start into the other calendar, which takes many seconds.
    if (this.parts.FREQ === 'DAILY' && (this.parts.RSCALE ?? 'GREGORIAN') !== 'GREGORIAN') {
      throw new InvalidValue(`its rule ${quote(text)} has an RSCALE, which cannot be used with FREQ=DAILY`)
    }
  }

  /** As it was written, since its zone is for the event to work out. */
  get until(): string | undefined {
    return this.parts.UNTIL
  }

  get count(): number | undefined {
    return this.parts.COUNT === undefined ? undefined : Number(this.parts.COUNT)
  }

  /** The starts from `from` to `to`, of a series whose first is `first`. The caller must keep `to` within UNTIL. */
  startsBetween(first: number, [from, to]: Range): number[] {
    if (to < Math.max(first, from)) return []
    const parts = Object.entries(this.parts).flatMap(([name, value]) => (name === 'UNTIL' ? [] : `${name}=${value}`))
    const start = new Date(first).toISOString().replace(/[-:]|\.\d+/g, '')
    try {
      const rule = new RRuleTemporal({ rruleString: `DTSTART:${start}\nRRULE:${parts.join(';')}`, ...SEARCH_LIMITS })
      return rule.between(new Date(from), new Date(to), true).map(({ epochMilliseconds }) => epochMilliseconds)
    } catch (error) {
      throw new InvalidValue(`its rule ${quote(this.text)} cannot be followed: ${messageOf(error)}`)
    }
  }
}
