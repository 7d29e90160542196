import { readFileSync } from 'node:fs'
import fc from 'fast-check'
import { Cron } from '../../src/model/time/cron'
import { InvalidValue } from '../../src/support/invalid-value'

const MINUTE = 60_000
const cases = readFileSync(require.resolve('../cases/cron.jsonl'), 'utf8')
  .trim()
  .split('\n')
  .map((line) => JSON.parse(line))

test.each(cases.filter(({ next }) => next))('$name: $cron in $timezone', ({ cron, timezone, after, next }) => {
  const parsed = Cron.parse(cron, timezone)
  let time = Date.parse(after)
  expect(next.map(() => new Date((time = parsed.next(time))).toISOString())).toEqual(next)
})

test.each(cases.filter(({ next }) => !next))('$name: "$cron" is refused', ({ cron, timezone, refusal }) => {
  expect(() => Cron.parse(cron, timezone)).toThrow(refusal)
})

test.each([
  ['60 * * * *', 'is not a minute'],
  ['0 24 * * *', 'is not an hour'],
  ['0 0 0 * *', 'is not a day of the month'],
  ['0 0 * 13 *', 'is not a month'],
  ['0 0 * * 8', 'is not a day of the week'],
  ['0 0 * * MON#6', 'is not a day of the week'],
  ['1,,2 * * * *', 'is not a minute'],
  ['@reboot', 'is not one of @yearly'],
])('"%s" is refused', (cron, refusal) => {
  expect(() => Cron.parse(cron, null)).toThrow(refusal)
})

test('there is no occurrence after the year 9999', () => {
  expect(Cron.parse('@yearly', null).next(Date.UTC(9999, 0, 1))).toBeNull()
})

describe('around clock changes', () => {
  const changes = [
    ['America/New_York', '2027-03-14T07:00Z'],
    ['America/New_York', '2027-11-07T06:00Z'],
    ['Australia/Lord_Howe', '2027-04-03T15:00Z'],
    ['Australia/Lord_Howe', '2027-10-02T15:30Z'],
    ['Antarctica/Troll', '2027-10-31T01:00Z'],
    ['Pacific/Apia', '2011-12-30T10:00Z'],
  ]

  /** Vixie's rule, applied minute by minute with nothing but Intl. */
  function byBruteForce(timeZone, from, to, matches, followsRealTime) {
    const format = new Intl.DateTimeFormat('sv', { timeZone, dateStyle: 'short', timeStyle: 'short' })
    const wallOf = (instant) => Date.parse(`${format.format(instant).replace(' ', 'T')}Z`)
    const times = []
    for (let instant = from + 15 * MINUTE, reached = wallOf(from); instant <= to; instant += 15 * MINUTE) {
      const wall = wallOf(instant)
      let fires = followsRealTime && matches(new Date(wall))
      for (; !followsRealTime && reached < wall; reached += 15 * MINUTE) {
        fires ||= matches(new Date(reached + 15 * MINUTE))
      }
      if (fires) times.push(instant)
    }
    return times
  }

  test('it agrees with a clock that is read every quarter of an hour', () => {
    const minutes = fc.subarray([0, 15, 30, 45], { minLength: 1 })
    const hours = fc.option(fc.subarray([0, 1, 2, 3, 12, 23], { minLength: 1 }))
    const property = fc.property(fc.constantFrom(...changes), minutes, hours, ([zone, change], minutes, hours) => {
      const [from, to] = [Date.parse(change) - 360 * MINUTE, Date.parse(change) + 1560 * MINUTE]
      const matches = (wall) => minutes.includes(wall.getUTCMinutes()) && (hours?.includes(wall.getUTCHours()) ?? true)
      const cron = Cron.parse(`${minutes} ${hours ?? '*'} * * *`, zone)
      const times = []
      for (let time = cron.next(from); time <= to; time = cron.next(time)) times.push(time)
      expect(times).toEqual(byBruteForce(zone, from, to, matches, hours === null))
    })
    fc.assert(property, { numRuns: 150 })
  })
})

test('latest finds what stepping through every occurrence finds', () => {
  const expression = fc.constantFrom('* * * * * *', '*/7 * * * *', '0,1 9 * * *', '@hourly')
  fc.assert(
    fc.property(expression, fc.nat(300 * 1000), fc.constantFrom(1, 1000), (expression, span, scale) => {
      const cron = Cron.parse(expression, 'Europe/Paris')
      const known = cron.next(Date.UTC(2027, 2, 27))
      const until = known + span * (expression === '* * * * * *' ? 1 : scale)
      let latest = known
      while (cron.next(latest) <= until) latest = cron.next(latest)
      expect(cron.latest(known, until)).toBe(latest)
    }),
    { numRuns: 60 },
  )
})

test('any text is refused with a cause, or fires in the future', () => {
  const item = fc.constantFrom(
    '*',
    '*',
    '?',
    'L',
    '0',
    '7',
    '31',
    '1-5',
    '5-1',
    '*/15',
    '2/3',
    'fri',
    'FEB',
    '5L',
    '1#5',
    'H',
    '-',
    '/',
    '1,2',
    '',
    '99',
    '٣',
  )
  const expression = fc.oneof(
    fc.string(),
    fc.array(item, { minLength: 4, maxLength: 7 }).map((items) => items.join(' ')),
  )
  const after = Date.UTC(2027, 0, 1)
  fc.assert(
    fc.property(expression, (expression) => {
      let outcome
      try {
        outcome = Cron.parse(expression, 'Asia/Tokyo').next(after)
      } catch (error) {
        return error instanceof InvalidValue
      }
      return outcome > after && outcome % 1000 === 0
    }),
    { numRuns: 3000 },
  )
})
