import fc from 'fast-check'
import { Temporal } from '@js-temporal/polyfill'
import { Calendars } from '../../src/model/calendars'
import { JOB_FIELDS } from '../../src/model/job-fields'
import { definitionToPreview, previewSchedule } from '../../src/model/schedule-preview'
import { periodOfMonths } from '../../src/model/time/months'
import { everyOnWallClock } from '../../src/model/time/wall-clock'
import { Zone } from '../../src/model/time/zone'

function preview(values, after = '2027-01-01T00:00Z', countMax = 4) {
  const job = { id: 'job', definition: definitionToPreview('job', values), createdAt: Date.parse(after) }
  const { runs, ...rest } = previewSchedule(job, new Calendars().byName, { after: Date.parse(after), countMax })
  return { ...rest, times: runs.map(({ startsAt }) => new Date(startsAt).toISOString().slice(0, 16)) }
}

test.each([
  ['1 month', '1 month'],
  ['month', '1 month'],
  ['3 Months', '3 months'],
  ['12mo', '1 year'],
  ['1y6mo', '18 months'],
  ['1 year and 6 months', '18 months'],
  ['P1M', '1 month'],
  ['P2Y', '2 years'],
  ['PT1M', '1m'],
  ['0 years 0 mons 2 days', '2d'],
  ['1 day', '1d'],
])('every %j is %j', (written, shown) => {
  const { kind } = JOB_FIELDS.every
  expect(kind.show(kind.read('every', written))).toBe(shown)
})

test.each([
  ['1 month 2 days', /whole months or years alone/],
  ['1.5 months', /whole months or years alone/],
  ['0 months', /whole months or years alone/],
  ['101 years', /longer than 100 years/],
  ['1M', /minutes or months/],
])('every %j is refused', (written, message) => {
  expect(() => JOB_FIELDS.every.kind.read('every', written)).toThrow(message)
})

const NEW_YORK = { every: '1 month', timezone: 'America/New_York' }
test.each([
  [
    { every: '1 month', start_at: '2027-01-31T09:00Z' },
    ['2027-01-31T09:00', '2027-02-28T09:00', '2027-03-31T09:00', '2027-04-30T09:00'],
  ],
  [
    { every: '1 year', start_at: '2024-02-29T09:00Z' },
    ['2027-02-28T09:00', '2028-02-29T09:00', '2029-02-28T09:00', '2030-02-28T09:00'],
  ],
  [
    { every: '3 months', start_at: '2026-11-30T00:00Z', end_at: '2027-06-01T00:00Z' },
    ['2027-02-28T00:00', '2027-05-30T00:00'],
  ],
  [
    { ...NEW_YORK, start_at: '2027-02-14 02:30', max_runs: 3 },
    ['2027-02-14T07:30', '2027-03-14T07:00', '2027-04-14T06:30'],
  ],
  [
    { ...NEW_YORK, start_at: '2027-02-14 02:30', max_runs: 2, dst: { gap: 'skip' } },
    ['2027-02-14T07:30', '2027-04-14T06:30'],
  ],
  [
    { ...NEW_YORK, start_at: '2027-10-07 01:30', dst: { repeat: 'both' } },
    ['2027-10-07T05:30', '2027-11-07T05:30', '2027-11-07T06:30', '2027-12-07T06:30'],
  ],
])('%j runs at %j', (values, times) => {
  expect(preview(values).times).toEqual(times)
})

/** The same schedule by Temporal, whose `add` keeps the day where it can, and which has its own time zone code. */
function byTemporal(anchor, timezone, months, { gap, repeat }, count) {
  const start = Temporal.Instant.fromEpochMilliseconds(anchor).toZonedDateTimeISO(timezone).toPlainDateTime()
  const times = [anchor]
  for (let index = 1; index <= count; index++) {
    const wall = start.add({ months: index * months })
    const [earlier, later] = ['earlier', 'later'].map((disambiguation) =>
      wall.toZonedDateTime(timezone, { disambiguation }),
    )
    const isInGap = !earlier.toPlainDateTime().equals(wall)
    const inGap = () => (gap === 'skip' ? [] : [earlier.getTimeZoneTransition('next')])
    const passes = isInGap ? inGap() : { first: [earlier], last: [later], both: [earlier, later] }[repeat]
    times.push(...new Set(passes.map(({ epochMilliseconds }) => epochMilliseconds)))
  }
  return times
}

test('months agree with Temporal, through leap years and clock changes', () => {
  const zones = [
    'UTC',
    'America/New_York',
    'Europe/Berlin',
    'Australia/Lord_Howe',
    'America/Santiago',
    'Pacific/Kiritimati',
  ]
  const schedules = fc.record({
    timezone: fc.constantFrom(...zones),
    // The clocks change in the small hours, and on days at both ends of a month.
    wall: fc.tuple(
      fc.integer({ min: 2020, max: 2030 }),
      fc.nat(11),
      fc.integer({ min: 1, max: 31 }),
      fc.constantFrom(0, 1, 2, 2, 23),
      fc.constantFrom(0, 15, 45),
    ),
    months: fc.constantFrom(1, 1, 1, 2, 3, 12),
    dst: fc.record({ gap: fc.constantFrom('shift', 'skip'), repeat: fc.constantFrom('first', 'last', 'both') }),
  })
  let oddCount = 0
  fc.assert(
    fc.property(schedules, ({ timezone, wall, months, dst }) => {
      const zone = Zone.named(timezone)
      const anchor = Date.UTC(...wall) - zone.offsetAt(Date.UTC(...wall))
      const expected = byTemporal(anchor, timezone, months, dst, 40)
      const recurrence = everyOnWallClock(periodOfMonths({ months }), anchor, zone, dst)
      oddCount += Number(expected.length !== 41)
      for (const [index, time] of expected.slice(1).entries()) {
        const found = [recurrence.next(expected[index]), recurrence.next(time - 1), recurrence.latest(anchor, time)]
        expect([...found, recurrence.latest(anchor, time - 1)]).toEqual([time, time, time, expected[index]])
      }
    }),
    {
      numRuns: 120,
      examples: [
        [{ timezone: 'Europe/Berlin', wall: [2027, 0, 28, 2, 15], months: 1, dst: { gap: 'skip', repeat: 'both' } }],
      ],
    },
  )
  expect(oddCount).toBeGreaterThan(0)
})

test.each([
  ['0 9 30 * *', /^Day 30 skips February\. /],
  ['0 9 29 * *', /skips February \(except in leap years\)\./],
  ['0 9 31 * *', /skips February, April, June, September and November\./],
  ['0 9 31 JAN,MAR *', null],
  ['0 9 15,31 * *', null],
  ['0 9 L * *', null],
  ['0 9 31 * MON', null],
])('the warning for %j is %p', (cron, warning) => {
  expect(preview({ cron }).warnings).toEqual(warning ? [expect.stringMatching(warning)] : [])
})

test('a preview shows what a calendar does', () => {
  const daily = { cron: '0 7 * * *', timezone: 'Europe/Paris' }
  expect(preview({ ...daily, calendar: { days: 'MON-FRI', if_closed: 'skip' } }, '2027-01-01T00:00Z', 2).times).toEqual(
    ['2027-01-01T06:00', '2027-01-04T06:00'],
  )
  expect(preview({ ...daily, calendar: { hours: '08:00-21:00' } }, '2027-01-01T00:00Z', 1).times).toEqual([
    '2027-01-01T07:00',
  ])
  expect(
    preview({ cron: '0 7 * * SAT', end_at: '2028-01-01T00:00Z', calendar: { days: 'MON', if_closed: 'skip' } }),
  ).toMatchObject({
    times: [],
    warnings: ['The calendar is closed at all of the coming times.'],
  })
})
