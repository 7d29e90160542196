import { execFileSync } from 'node:child_process'
import { occurrences } from '../../src/model/time/recurrence'
import { Rrule } from '../../src/model/time/rrule/rrule'
import { Random } from '../support/random'
import { installed } from './install'

const [RULES, TIMES] = [600, 12]
const WEEKDAYS = ['MO', 'TU', 'WE', 'TH', 'FR', 'SA', 'SU']

const DATEUTIL = `
import itertools, json, sys
from datetime import datetime, timezone
from dateutil.rrule import rrulestr

def times(rule, after):
    found = rrulestr(rule).xafter(datetime.fromtimestamp(after / 1000, timezone.utc))
    return [round(time.timestamp() * 1000) for time in itertools.islice(found, ${TIMES})]

print(json.dumps([times(**case) for case in json.load(sys.stdin)]))
`

/** It leaves out what dateutil reads otherwise than RFC 5545: a mix of numbered and plain weekdays, and a week with no day. */
function anyRule(random) {
  const frequency = random.pick([
    'YEARLY',
    'YEARLY',
    'MONTHLY',
    'MONTHLY',
    'WEEKLY',
    'DAILY',
    'HOURLY',
    'MINUTELY',
    'SECONDLY',
  ])
  const [isYearly, isShort] = [frequency === 'YEARLY', ['HOURLY', 'MINUTELY', 'SECONDLY'].includes(frequency)]
  const parts = { FREQ: frequency, INTERVAL: random.pick([1, 1, 2, 3, 5, 7, 20]), WKST: random.pick(WEEKDAYS) }
  const maybe = (name, odds, item) => {
    if (random.chance(odds)) parts[name] = Array.from({ length: random.between(1, 3) }, item).join()
  }
  const signed = (max) => () => random.pick([1, -1]) * random.between(1, max)
  if (frequency !== 'SECONDLY') {
    maybe('BYMONTH', isShort ? 0.1 : 0.3, () => random.between(1, 12))
    maybe('BYMONTHDAY', 0.25, signed(31))
  }
  maybe('BYYEARDAY', isYearly ? 0.15 : 0, signed(366))
  maybe('BYWEEKNO', isYearly ? 0.25 : 0, signed(random.pick([2, 51])))
  const isNumbered = ['YEARLY', 'MONTHLY'].includes(frequency) && !parts.BYWEEKNO && random.chance(0.5)
  const nth = signed(isYearly && !parts.BYMONTH ? 52 : 5)
  maybe('BYDAY', parts.BYWEEKNO ? 1 : 0.5, () => `${isNumbered ? nth() : ''}${random.pick(WEEKDAYS)}`)
  maybe('BYHOUR', 0.3, () => random.between(0, 23))
  maybe('BYMINUTE', 0.3, () => random.between(0, 59))
  maybe('BYSECOND', 0.2, () => random.between(0, 59))
  maybe('BYSETPOS', 0.2, signed(3))
  // In its first week, dateutil counts positions from the start and not from the week's first day.
  const isFirstWeekOdd = frequency === 'WEEKLY' && parts.BYSETPOS
  if (!isFirstWeekOdd && random.chance(0.2)) parts.COUNT = random.between(1, 30)
  const start = Date.UTC(2020, 0) + random.between(0, 3000 * 86_400) * 1000
  const stamp = new Date(start).toISOString().replace(/[-:]|\.\d+/g, '')
  const daysLater = isFirstWeekOdd ? 8 : isShort ? random.pick([0, 0.4]) : random.pick([0, 30, 4000])
  const rule = `DTSTART:${stamp}\nRRULE:${Object.entries(parts)
    .map((part) => part.join('='))
    .join(';')}`
  return { rule, after: start - 1000 + daysLater * 86_400_000 }
}

test("random rules have the same times as in Python's dateutil", () => {
  const random = new Random(5545)
  const cases = []
  while (cases.length < RULES) {
    const { rule, after } = anyRule(random)
    try {
      const recurrence = Rrule.parse(rule, 'UTC', null, 0)
      const times = occurrences(recurrence, after + 1, Infinity, TIMES)
      // A rule whose times are over 41 years apart ends here, and would keep dateutil busy for minutes.
      if (times.length < TIMES && recurrence.search.next(times.at(-1) ?? after) === null) continue
      if (times.length > 1) expect(recurrence.latest(times[0], times.at(-1) - 1)).toBe(times.at(-2))
      cases.push({ rule, after, times })
    } catch (error) {
      if (!/can never fire|too costly/.test(error.message)) throw error
    }
  }
  const input = JSON.stringify(cases.map(({ rule, after }) => ({ rule, after })))
  const expected = JSON.parse(execFileSync(installed.python(), ['-c', DATEUTIL], { input }))
  for (const [index, { rule, times }] of cases.entries()) {
    expect({ rule, times }).toEqual({ rule, times: expected[index] })
  }
})
