import fc from 'fast-check'
import { Calendar, readCalendar } from '../../src/model/calendar'

const hoursOf = (calendar, timezone = 'UTC') => new Calendar(readCalendar(calendar)).hoursIn(timezone)
const short = (time) => new Date(time).toISOString().slice(0, 16)

test.each([
  [{ days: 'mon – Fri' }, { days: 'MON-FRI', hours: '00:00-24:00', except: [], if_closed: 'wait', timezone: null }],
  [{ days: ['Sunday', 'sat', 'Thurs'] }, { days: 'THU,SAT-SUN' }],
  [{ days: 'FRI-MON' }, { days: 'MON,FRI-SUN' }],
  [{ hours: '1pm-5:30pm; 8:00 - 12:00' }, { hours: '08:00-12:00,13:00-17:30' }],
  [{ hours: ['22:00-06:00', '18:00-00:00'] }, { hours: '18:00-24:00,22:00-06:00' }],
  [
    { except: ['2027-12-26', '2027-12-24..2027-12-25', '2027-01-01'] },
    { except: ['2027-01-01', '2027-12-24..2027-12-26'] },
  ],
])('%j is read as %j, which reads back the same', (written, view) => {
  expect(readCalendar(written)).toMatchObject(view)
  expect(readCalendar(readCalendar(written))).toEqual(readCalendar(written))
})

test.each([
  [{ days: '' }, /^calendar.days: is empty, so the calendar would never be open/],
  [{ days: 'S' }, /"S" is not a day of the week/],
  [{ days: [] }, /never be open/],
  [{ hours: '09:00-09:00' }, /is empty: for the whole day/],
  [{ hours: '9-5' }, /could be morning or evening/],
  [{ hours: '9:00-5:00' }, /could be morning or evening/],
  [{ hours: '09:00-25:00' }, /not a range of hours/],
  [{ except: ['2027-02-30'] }, /does not exist/],
  [{ except: ['25/12/2027'] }, /not a date like/],
  [{ except: ['2027-08-15..2027-08-01'] }, /ends before it starts/],
  [{ timezone: 'Paris' }, /not a known time zone/],
  [{ hour: '08:00-09:00' }, /did you mean "hours"/],
])('%j is refused', (written, message) => {
  expect(() => readCalendar(written)).toThrow(message)
})

// 1 January 2027 is a Friday. In New York the clocks skip 02:00 on 14 March, and repeat 01:00 on 7 November.
test.each([
  [{ days: 'MON-FRI', hours: '08:00-21:00' }, 'UTC', '2027-01-01T21:00', '2027-01-04T08:00', '2027-01-04T21:00'],
  [{ days: 'MON-FRI' }, 'UTC', '2027-01-05T10:00', '2027-01-05T10:00', '2027-01-09T00:00'],
  [{ hours: '09:00-12:00,13:00-17:00' }, 'UTC', '2027-01-01T12:00', '2027-01-01T13:00', '2027-01-01T17:00'],
  [{ days: 'FRI', hours: '22:00-06:00' }, 'UTC', '2027-01-02T05:00', '2027-01-02T05:00', '2027-01-02T06:00'],
  [{ hours: '22:00-06:00', except: ['2027-01-02'] }, 'UTC', '2027-01-01T12:00', '2027-01-01T22:00', '2027-01-02T00:00'],
  [
    { hours: '08:00-21:00', except: ['2027-01-01..2027-06-30'] },
    'Asia/Tokyo',
    '2027-01-01T00:00',
    '2027-06-30T23:00',
    '2027-07-01T12:00',
  ],
  [{ hours: '08:00-21:00', timezone: 'UTC' }, 'Asia/Tokyo', '2027-01-01T00:00', '2027-01-01T08:00', '2027-01-01T21:00'],
  [{ hours: '02:30-04:00' }, 'America/New_York', '2027-03-14T05:00', '2027-03-14T07:00', '2027-03-14T08:00'],
  [{ hours: '02:00-03:00' }, 'America/New_York', '2027-03-14T05:00', '2027-03-15T06:00', '2027-03-15T07:00'],
  [{ hours: '01:00-01:30' }, 'America/New_York', '2027-11-07T05:45', '2027-11-07T06:00', '2027-11-07T06:30'],
])('%j in %s, asked at %s, is open from %s to %s', (calendar, timezone, time, opensAt, closesAt) => {
  const period = hoursOf(calendar, timezone).periodFrom(Date.parse(`${time}Z`))
  expect([short(period.opensAt), short(period.closesAt)]).toEqual([opensAt, closesAt])
})

test('one whose exceptions cover all that is to come is refused', () => {
  const calendar = new Calendar(readCalendar({ except: ['2027-01-01..9999-12-31'] }))
  expect(() => calendar.refuseIfNeverOpen(Date.UTC(2027, 5))).toThrow('calendar: is never open from now on')
})

test('the next opening is the first half hour at which the local clock shows an open time', () => {
  const HALF_HOUR_MS = 1_800_000
  const NAMES = ['Mon', 'Tue', 'Wed', 'Thu', 'Fri', 'Sat', 'Sun']
  const clock = (slot) => `${String(slot >> 1).padStart(2, '0')}:${slot % 2 ? '30' : '00'}`
  const cases = fc.record({
    change: fc.constantFrom(
      ['America/New_York', '2027-03-12'],
      ['Europe/Berlin', '2027-10-29'],
      ['America/Santiago', '2027-04-02'],
      ['Australia/Lord_Howe', '2027-10-01'],
    ),
    days: fc.subarray(NAMES, { minLength: 1 }),
    slots: fc.uniqueArray(fc.oneof(fc.nat(7), fc.nat(47)), { minLength: 2, maxLength: 2 }),
    starts: fc.array(fc.nat(150), { minLength: 3, maxLength: 3 }),
  })
  fc.assert(
    fc.property(cases, ({ change: [timeZone, date], days, slots: [from, until], starts }) => {
      const local = new Intl.DateTimeFormat('en-GB', { timeZone, weekday: 'short', hour: '2-digit', minute: '2-digit' })
      const isOpen = (time) => {
        const [day, shown] = local.format(time).split(/,? /)
        if (from < until) return days.includes(day) && shown >= clock(from) && shown < clock(until)
        return shown >= clock(from)
          ? days.includes(day)
          : shown < clock(until) && days.includes(NAMES.at(NAMES.indexOf(day) - 1))
      }
      const hours = hoursOf({ days, hours: `${clock(from)}-${clock(until)}` }, timeZone)
      for (const start of starts.map((slot) => Date.parse(date) + slot * HALF_HOUR_MS)) {
        let expected = start
        while (!isOpen(expected)) expected += HALF_HOUR_MS
        expect(short(hours.periodFrom(start).opensAt)).toBe(short(expected))
      }
    }),
    { numRuns: 200 },
  )
})
