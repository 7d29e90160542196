import fc from 'fast-check'
import { readIcs } from '../../src/cli/import/ics'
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

describe('an .ics file', () => {
  const NOW = Date.UTC(2027, 0, 15)
  const file = (...events) =>
    [
      'BEGIN:VCALENDAR',
      'VERSION:2.0',
      ...events.flatMap((lines) => ['BEGIN:VEVENT', ...lines, 'END:VEVENT']),
      'END:VCALENDAR',
      '',
    ].join('\r\n')
  const ALL_DAY = 'X-MICROSOFT-CDO-ALLDAYEVENT:TRUE'

  test.each([
    ['an all-day event', ['DTSTART;VALUE=DATE:20271225', 'DTEND;VALUE=DATE:20271226'], ['2027-12-25']],
    ['one with no end', ['DTSTART;VALUE=DATE:20271225', 'SUMMARY:Christ\r\n mas'], ['2027-12-25']],
    ['several days', ['DTSTART;VALUE=DATE:20270801', 'DTEND;VALUE=DATE:20270816'], ['2027-08-01..2027-08-15']],
    ['a duration', ['DTSTART;VALUE=DATE:20270801', 'DURATION:P1W'], ['2027-08-01..2027-08-07']],
    ['a yearly date', ['DTSTART;VALUE=DATE:20251225', 'RRULE:FREQ=YEARLY;COUNT=4'], ['2027-12-25', '2028-12-25']],
    [
      'a yearly weekday',
      ['DTSTART;VALUE=DATE:20261126', 'RRULE:FREQ=YEARLY;COUNT=3;BYDAY=4TH;BYMONTH=11'],
      ['2027-11-25', '2028-11-23'],
    ],
    [
      "Outlook's yearly weekday",
      ['DTSTART;VALUE=DATE:20270531', 'RRULE:FREQ=YEARLY;COUNT=2;BYDAY=MO;BYMONTH=5;BYSETPOS=-1'],
      ['2027-05-31', '2028-05-29'],
    ],
    [
      'a year left out',
      ['DTSTART;VALUE=DATE:20270704', 'RRULE:FREQ=YEARLY;COUNT=3', 'EXDATE;VALUE=DATE:20280704'],
      ['2027-07-04', '2029-07-04'],
    ],
    ['listed dates', ['DTSTART;VALUE=DATE:20270326', 'RDATE;VALUE=DATE:20280414'], ['2027-03-26', '2028-04-14']],
    [
      'midnight in a Windows zone',
      ['DTSTART;TZID=W. Europe Standard Time:20271225T000000', 'DTEND;TZID=W. Europe Standard Time:20271227T000000'],
      ['2027-12-25..2027-12-26'],
    ],
    ['midnight written in UTC', ['DTSTART:20271224T230000Z', 'DTEND:20271225T230000Z', ALL_DAY], ['2027-12-25']],
    [
      'a day left out as Outlook writes it',
      [
        'DTSTART;VALUE=DATE:20270604',
        'RRULE:FREQ=WEEKLY;COUNT=3',
        'EXDATE;TZID=W. Europe Standard Time:20270611T000000',
      ],
      ['2027-06-04', '2027-06-18'],
    ],
    ['a whole day inside an event with times', ['DTSTART:20271005T140000', 'DTEND:20271007T110000'], ['2027-10-06']],
    ['a leap day', ['DTSTART;VALUE=DATE:20240229', 'RRULE:FREQ=YEARLY;UNTIL=20300101'], ['2028-02-29']],
    [
      'spaces at the ends of lines',
      ['DTSTART;VALUE=DATE:20271225  ', 'DTEND;VALUE=DATE:20271227 '],
      ['2027-12-25..2027-12-26'],
    ],
    ['a cancelled event', ['DTSTART;VALUE=DATE:20271225', 'STATUS:CANCELLED'], []],
    ['a past event', ['DTSTART;VALUE=DATE:20261225'], []],
  ])('with %s', (_, lines, except) => {
    expect(readIcs(file(['UID:a', ...lines]), NOW).except).toEqual(except)
  })

  test('with a moved occurrence, a meeting, an observance and an event without end', () => {
    const found = readIcs(
      file(
        ['UID:a', 'DTSTART;VALUE=DATE:20270704', 'RRULE:FREQ=YEARLY'],
        ['UID:a', 'RECURRENCE-ID;VALUE=DATE:20270704', 'DTSTART;VALUE=DATE:20270705'],
        ['UID:b', 'DTSTART:20270301T090000Z', 'DTEND:20270301T100000Z'],
        ['UID:c', 'DTSTART;VALUE=DATE:20270214', 'DESCRIPTION:Observance\\nIt can be hidden'],
      ),
      NOW,
    )
    expect(found).toMatchObject({ partDayCount: 1, observanceCount: 1, isCut: true })
    expect([found.except[0], found.except[1], found.except.at(-1)]).toEqual(['2027-07-05', '2028-07-04', '2036-07-04'])
  })

  test.each([
    ['date,name\n2027-12-25,Christmas', /not an iCalendar file/],
    ['BEGIN:VCALENDAR\nBEGIN:VEVENT\n', /not a valid iCalendar file/],
  ])('that is %j is refused', (text, message) => {
    expect(() => readIcs(text, NOW)).toThrow(message)
  })
})
