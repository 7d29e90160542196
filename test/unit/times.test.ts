import fc from 'fast-check'
import { backoffMs, DEFAULT_BACKOFF } from '../../src/model/time/backoff'
import { formatDuration, parseDuration } from '../../src/model/time/duration'
import { parseTime, TIME_MAX } from '../../src/model/time/time'
import { InvalidValue } from '../../src/support/invalid-value'

const NINE = Date.UTC(2027, 0, 1, 9)

describe('a time', () => {
  test.each([
    ['2027-01-01T09:00:00Z', NINE],
    ['2027-01-01t09:00:00z', NINE],
    ['2027-01-01 10:00:00+01:00', NINE],
    ['2027-01-01T10:00+0100', NINE],
    ['2027-01-01 04:00:00-05', NINE],
    ['2027-01-01 09:00:00 UTC', NINE],
    ['2027-01-01T09:00:00.25Z', NINE + 250],
    ['2027-01-01T09:00:00.123000Z', NINE + 123],
    ['2027-01-01T09:00:00.123000001Z', NINE + 124],
    ['2027-01-01T10:00+01:00[Europe/Paris]', NINE],
    ['2027-01-01T09:00Z[UTC]', NINE],
    ['2027-01-01 10:00:00.000 Europe/Paris', NINE],
    ['2027-01-01 10:00:00 +0100 CET m=+0.000012', NINE],
    ['2027-01-01 06:00:00 -0300 -03', NINE],
    ['2027-01-01 9:00:00.0 +00:00:00', NINE],
    ['2027-01-01 14:30:00.0000000 +05:30', NINE],
    ['20270101T090000Z', NINE],
    ['Fri, 01 Jan 2027 09:00:00 GMT', NINE],
    ['Fri, 01 Jan 2027 10:00:00.000000000 CET +01:00', NINE],
    ['Fri Jan 01 2027 10:00:00 GMT+0100 (Central European Standard Time)', NINE],
    ['Fri Jan  1 09:00:00 AM UTC 2027', NINE],
    ['Fri Jan 1 10:00:00 2027 +0100', NINE],
    ['January 1, 2027 at 12:00 PM GMT+3', NINE],
    ['2027/1/1 12:00 AM -09:00', NINE],
    [NINE, NINE],
    [String(NINE), NINE],
  ])('%s is read', (written, expected) => expect(parseTime(written)).toBe(expected))

  test.each([
    ['2027-01-01T09:00:00', 'has no offset'],
    ['2027-02-29T09:00:00Z', 'does not exist'],
    ['2027-01-01T25:00:00Z', 'does not exist'],
    ['2027-01-01T09:00:00+25:00', 'offset that does not exist'],
    ['03/04/2027', 'day-first or month-first'],
    [NINE / 1000, 'looks like seconds'],
    [NINE * 1000, 'looks like microseconds'],
    ['1969-12-31T00:00:00Z', 'outside the years'],
    ['Fri Jan 01 03:00:00 CST 2027', 'is not exact'],
    ['2027-01-01 13:00 PM UTC', 'does not exist'],
    ['1 Smarch 2027', 'is not a time'],
    ['202701010900', 'no separators'],
    [20270101090000, 'no separators'],
    ['tomorrow', 'is not a time'],
    [true, 'is not a time'],
  ])('%s is refused', (written, cause) => expect(() => parseTime(written)).toThrow(cause))

  test('without an offset, it is read in the given zone', () => {
    expect(parseTime('2027-01-01T10:00', 'Europe/Paris')).toBe(NINE)
    expect(parseTime('2027-10-31T02:30', 'Europe/Paris')).toBe(Date.UTC(2027, 9, 31, 0, 30))
    expect(() => parseTime('2027-03-28T02:30', 'Europe/Paris')).toThrow('the clocks skip it')
  })

  test('whatever toISOString writes is read back', () => {
    fc.assert(
      fc.property(fc.integer({ min: 0, max: TIME_MAX }), (time) => parseTime(new Date(time).toISOString()) === time),
    )
  })
})

describe('a duration', () => {
  test.each([
    ['250ms', 250],
    ['90s', 90_000],
    ['1h30m', 5_400_000],
    ['1 hour, 30 minutes', 5_400_000],
    ['1.5h', 5_400_000],
    ['2 days', 172_800_000],
    ['PT5M', 300_000],
    ['P1DT0.5S', 86_400_500],
    ['1:30:00', 5_400_000],
    ['2 days, 0:00:01.500000', 172_801_500],
    ['1 day 02:00:00', 93_600_000],
    ['1.02:00:00', 93_600_000],
    ['+01 02:00:00.000000', 93_600_000],
    ['@ 1 hour 30 mins', 5_400_000],
    ['0 years 0 mons 1 days 2 hours 0 mins 0.0 secs', 93_600_000],
    ['1 hour and 30 minutes', 5_400_000],
    ['P0Y0M1DT2H0M0,5S', 93_600_500],
    ['2000µs', 2],
    ['.5s', 500],
    ['0s', 0],
  ])('%s is read', (written, expected) => expect(parseDuration(written)).toBe(expected))

  test.each([
    [90, 'has no unit'],
    ['90', 'has no unit'],
    ['-5s', 'is negative'],
    ['1 month', 'vary in length'],
    ['P1M', 'vary in length'],
    ['1M', 'minutes or months'],
    ['3M15D', 'minutes or months'],
    ['1:30', 'hours or minutes'],
    ['1 mon 2 days', 'vary in length'],
    ['P0Y10M', 'vary in length'],
    ['1h30', 'is not a duration'],
    ['PT', 'is not a duration'],
    ['', 'is not a duration'],
    ['40000d', 'longer than 100 years'],
  ])('%s is refused', (written, cause) => expect(() => parseDuration(written)).toThrow(cause))

  test('whatever formatDuration writes is read back', () => {
    fc.assert(
      fc.property(
        fc.integer({ min: 0, max: 3e12 }),
        (durationMs) => parseDuration(formatDuration(durationMs)) === durationMs,
      ),
    )
  })
})

test.each([
  ['time', (value) => parseTime(value, 'Europe/Paris'), '2027-03-28T02:30:00.5+01:00'],
  ['duration', parseDuration, 'P1DT2H 1.5h30m'],
])('a mangled %s is refused with a cause, or read as a sane number', (_, parse, sample) => {
  const spliced = fc.tuple(
    fc.nat(sample.length),
    fc.nat(9),
    fc.string({ unit: fc.constantFrom(...'0159-:+.TZPdhms '), maxLength: 6 }),
  )
  const value = fc.oneof(
    fc.jsonValue(),
    spliced.map(([at, cut, text]) => sample.slice(0, at) + text + sample.slice(at + cut)),
  )
  fc.assert(
    fc.property(value, (value) => {
      try {
        const number = parse(value)
        return Number.isInteger(number) && number >= 0 && number <= TIME_MAX
      } catch (error) {
        return error instanceof InvalidValue
      }
    }),
    { numRuns: 5000 },
  )
})

test('backoff grows by its factor up to its limit, less jitter', () => {
  expect([1, 2, 3, 7, 1e6].map((attempt) => backoffMs(DEFAULT_BACKOFF, attempt, 0))).toEqual([
    5000, 15_000, 45_000, 3_600_000, 3_600_000,
  ])
  expect(backoffMs(DEFAULT_BACKOFF, 1, 0.5)).toBe(4375)
  expect(backoffMs({ ...DEFAULT_BACKOFF, initialMs: 0 }, 1e6, 0)).toBe(0)
})
