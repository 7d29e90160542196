import { readDaysOff } from '../../src/cli/ics/days-off'

const ALL_DAY = 'X-MICROSOFT-CDO-ALLDAYEVENT:TRUE'
const WINDOWS_ZONE = `BEGIN:VTIMEZONE
TZID:W. Europe Standard Time
BEGIN:STANDARD
DTSTART:16010101T030000
TZOFFSETFROM:+0200
TZOFFSETTO:+0100
RRULE:FREQ=YEARLY;BYDAY=-1SU;BYMONTH=10
END:STANDARD
BEGIN:DAYLIGHT
DTSTART:16010101T020000
TZOFFSETFROM:+0100
TZOFFSETTO:+0200
RRULE:FREQ=YEARLY;BYDAY=-1SU;BYMONTH=3
END:DAYLIGHT
END:VTIMEZONE`

/** Each event is a list of lines, and has the UID `a` unless it gives another. */
function read(events, { header = [], timezone = null, kinds } = {}) {
  const blocks = events.flatMap((lines) => ['BEGIN:VEVENT', ...lines, 'UID:a', 'END:VEVENT'])
  const text = ['BEGIN:VCALENDAR', ...header, ...blocks, 'END:VCALENDAR', ''].join('\n')
  return readDaysOff(text, { now: Date.UTC(2027, 0, 15), timezone, kinds })
}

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
    ['DTSTART;VALUE=DATE:20270604', 'RRULE:FREQ=WEEKLY;COUNT=3', 'EXDATE;TZID=W. Europe Standard Time:20270611T000000'],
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

  ['a date that is not marked as one', ['DTSTART:20270609', 'DTEND:20270611'], ['2027-06-09..2027-06-10']],
  ['an empty rule, and no length', ['DTSTART:20270609', 'DTEND:20270609', 'RRULE:'], ['2027-06-09']],
  ['lower case', ['dtstart;value=date:20270609', 'rrule:freq=yearly;count=2;'], ['2027-06-09', '2028-06-09']],
  ['an end at 23:59', ['DTSTART:20270609T000000', 'DTEND:20270610T235900'], ['2027-06-09..2027-06-10']],
  ['an alarm that has a duration', ['DTSTART:20270609', 'BEGIN:VALARM', 'DURATION:P3D', 'END:VALARM'], ['2027-06-09']],
  [
    'the last of several days of the month',
    ['DTSTART:20280130', 'RRULE:FREQ=MONTHLY;BYMONTHDAY=29,30;BYSETPOS=-1;COUNT=3'],
    ['2028-01-30', '2028-02-29', '2028-03-30'],
  ],
  [
    'a week number',
    ['DTSTART:20270806', 'RRULE:FREQ=YEARLY;BYWEEKNO=31;BYDAY=FR;COUNT=2'],
    ['2027-08-06', '2028-08-04'],
  ],
  ['the 31st', ['DTSTART:20270131', 'RRULE:FREQ=MONTHLY;UNTIL=20270531'], ['2027-01-31', '2027-03-31', '2027-05-31']],
  ['a Hebrew rule', ['DTSTART:20260402', 'RRULE:RSCALE=HEBREW;FREQ=YEARLY;COUNT=2'], ['2027-04-22']],
  [
    'a start that the rule would not give',
    ['DTSTART:20270601', 'RRULE:FREQ=WEEKLY;BYDAY=FR;COUNT=2'],
    ['2027-06-01', '2027-06-04'],
  ],
  ['a rule that never fires', ['DTSTART:20270601', 'RRULE:FREQ=DAILY;BYMONTH=2;BYMONTHDAY=30'], ['2027-06-01']],
  [
    'a rule from long ago',
    ['DTSTART:19000101', 'RRULE:FREQ=WEEKLY;BYDAY=SU;UNTIL=20270125'],
    ['2027-01-17', '2027-01-24'],
  ],
  [
    'a rule for exceptions',
    ['DTSTART:20270604', 'RRULE:FREQ=DAILY;COUNT=4', 'EXRULE:FREQ=WEEKLY;BYDAY=SA,SU'],
    ['2027-06-04', '2027-06-07'],
  ],
  [
    'an occurrence that has begun',
    ['DTSTART:20260101', 'DURATION:P20D', 'RRULE:FREQ=YEARLY;COUNT=2'],
    ['2027-01-01..2027-01-20'],
  ],
  [
    'an UNTIL at midnight in Berlin',
    ['DTSTART:20270601', 'RRULE:FREQ=DAILY;UNTIL=20270602T220000Z'],
    ['2027-06-01..2027-06-03'],
  ],
  [
    'an UNTIL at the end of a day in New York',
    ['DTSTART:20270601', 'RRULE:FREQ=DAILY;UNTIL=20270604T035959Z'],
    ['2027-06-01..2027-06-03'],
  ],
  [
    'exceptions in UTC',
    ['DTSTART:20270601', 'RRULE:FREQ=DAILY;COUNT=4', 'EXDATE:20270601T220000Z,20270602T220000Z'],
    ['2027-06-01', '2027-06-04'],
  ],
  [
    'a listed period',
    ['DTSTART:20270601T090000', 'DTEND:20270601T100000', 'RDATE;VALUE=PERIOD:20270701T000000/P2D'],
    ['2027-07-01..2027-07-02'],
  ],
  [
    'weekends with times',
    [
      'DTSTART:20270604T180000',
      'DTEND:20270607T080000',
      'RRULE:FREQ=WEEKLY;UNTIL=20270618',
      'EXDATE;VALUE=DATE:20270611',
    ],
    ['2027-06-05..2027-06-06', '2027-06-19..2027-06-20'],
  ],
])('an event with %s', (_, lines, except) => {
  expect(read([lines]).except).toEqual(except)
})

describe('a closure in UTC', () => {
  const BERLIN = ['DTSTART:20271223T230000Z', 'DTEND:20271226T230000Z']
  const AUCKLAND = ['DTSTART:20271224T110000Z', 'DTEND:20271225T110000Z', ALL_DAY]
  const UTC_MIDNIGHTS = ['DTSTART:20271224T000000Z', 'DTEND:20271226T000000Z']

  test.each([
    [BERLIN, { timezone: 'Europe/Berlin' }, ['2027-12-24..2027-12-26']],
    [BERLIN, { header: ['X-WR-TIMEZONE:Europe/Berlin'] }, ['2027-12-24..2027-12-26']],
    [BERLIN, { timezone: 'Asia/Tokyo' }, ['2027-12-25..2027-12-26']],
    [AUCKLAND, { timezone: 'Pacific/Auckland' }, ['2027-12-25']],
    [AUCKLAND, { timezone: 'Pacific/Pago_Pago' }, ['2027-12-24']],
    [UTC_MIDNIGHTS, { timezone: 'Asia/Tokyo' }, ['2027-12-24..2027-12-25']],
    [UTC_MIDNIGHTS, { header: ['X-WR-TIMEZONE:Asia/Tokyo'] }, ['2027-12-25']],
    // The clocks go forward on 28 March.
    [['DTSTART:20270327T230000Z', 'DTEND:20270328T220000Z'], { timezone: 'Europe/Berlin' }, ['2027-03-28']],
    [
      ['DTSTART:20270325T230000Z', 'DURATION:P1D', 'RRULE:FREQ=WEEKLY;COUNT=2'],
      { timezone: 'Europe/Berlin' },
      ['2027-03-26', '2027-04-02'],
    ],
    [['DTSTART:20261223T230000Z', 'DTEND:20261226T230000Z'], {}, []],
  ])('%j with %j closes %j', (lines, options, except) => {
    expect(read([lines], options).except).toEqual(except)
  })

  test.each([[BERLIN], [AUCKLAND]])('%j is refused if no zone is known', (lines) => {
    expect(() => read([['SUMMARY:Winter break', ...lines]])).toThrow(/"Winter break" on line 2: .*give --timezone/)
  })
})

test("times in a Windows zone are converted to the calendar's zone", () => {
  const event = ['DTSTART;TZID="W. Europe Standard Time":20270701T003000', 'DURATION:P2D']
  expect(read([event], { header: [WINDOWS_ZONE], timezone: 'Europe/London' }).except).toEqual(['2027-07-01'])
  expect(read([event], { header: [WINDOWS_ZONE] }).except).toEqual(['2027-07-02'])
  expect(() => read([event], { timezone: 'Europe/London' })).toThrow(/the event "a".*not a known time zone/)
})

describe('versions of an event', () => {
  const FRIDAYS = ['DTSTART:20270604', 'RRULE:FREQ=WEEKLY;COUNT=2']
  const MOVED = ['RECURRENCE-ID:20270611', 'DTSTART:20270614']

  test.each([
    ['a moved occurrence', [FRIDAYS, MOVED], ['2027-06-04', '2027-06-14']],
    [
      'one that is named in UTC',
      [FRIDAYS, ['RECURRENCE-ID:20270610T220000Z', 'DTSTART:20270614']],
      ['2027-06-04', '2027-06-14'],
    ],
    ['one that has a copy of the rule', [FRIDAYS, [...MOVED, FRIDAYS[1]]], ['2027-06-04', '2027-06-14']],
    [
      'one that is moved twice',
      [['SEQUENCE:2', 'RECURRENCE-ID:20270611', 'DTSTART:20270615'], FRIDAYS, MOVED],
      ['2027-06-04', '2027-06-15'],
    ],
    [
      'one that is cut to an hour',
      [FRIDAYS, ['RECURRENCE-ID:20270611', 'DTSTART:20270611T090000', 'DURATION:PT1H']],
      ['2027-06-04'],
    ],
    ['a cancelled occurrence', [FRIDAYS, ['RECURRENCE-ID:20270611', 'STATUS:CANCELLED']], ['2027-06-04']],
    ['a cancelled series', [FRIDAYS, MOVED, ['SEQUENCE:1', 'STATUS:CANCELLED']], []],
    [
      'a higher SEQUENCE',
      [
        ['SEQUENCE:10', 'DTSTART:20270701'],
        ['SEQUENCE:9', ...FRIDAYS],
      ],
      ['2027-07-01'],
    ],
    [
      'a later change',
      [
        ['DTSTAMP:20270102T000000Z', 'DTSTART:20270701'],
        ['DTSTAMP:20270101T000000Z', ...FRIDAYS],
      ],
      ['2027-07-01'],
    ],
    ['an exact copy', [FRIDAYS, FRIDAYS], ['2027-06-04', '2027-06-11']],
    [
      'different holidays that share a UID',
      [
        ['SUMMARY:A', 'DTSTART:20270601'],
        ['SUMMARY:B', 'DTSTART:20270603'],
        ['SUMMARY:A', 'DTSTART:20280601'],
      ],
      ['2027-06-01', '2027-06-03', '2028-06-01'],
    ],
  ])('%s', (_, events, except) => {
    expect(read(events).except).toEqual(except)
  })

  test('a calendar that cancels its events closes nothing', () => {
    expect(read([FRIDAYS], { header: ['METHOD:CANCEL'] }).except).toEqual([])
  })

  test.each([
    [[FRIDAYS, ['DTSTART:20270605']], /on line 2 and .* on line 7 have the same UID/],
    [[FRIDAYS, ['STATUS:CANCELLED']], /have the same UID/],
    [[FRIDAYS, ['RECURRENCE-ID;RANGE=THISANDFUTURE:20270611', 'DTSTART:20270614']], /on line 7: it changes all later/],
  ])('%j is refused', (events, message) => {
    expect(() => read(events)).toThrow(message)
  })
})

describe('kinds of day', () => {
  const google = (date, description) => [`UID:${date}_x1@google.com`, `DTSTART:${date}`, `DESCRIPTION:${description}`]
  const apple = (date, kind) => [`UID:${date}`, `DTSTART:${date}`, ...(kind ? [`X-APPLE-SPECIAL-DAY:${kind}`] : [])]
  const described = (date, description) => [`UID:${date}`, `DTSTART:${date}`, `DESCRIPTION:${description}`]

  test.each([
    [google('20270601', 'Public holiday'), google('20270603', 'Observance\\nIt can be hidden')],
    [google('20270601', 'Vapaa'), google('20270603', 'Muu\\nPiilota: Google Kalenteri > Vapaat')],
    [described('20270601', '공휴일'), described('20270603', '기념일')],
    [described('20270601', 'Observance of Whitsun: closed'), described('20270603', 'Observance')],
    [apple('20270601', 'WORK-HOLIDAY'), apple('20270603', 'ALTERNATE-WORKDAY')],
  ])('%j closes, and %j does not', (...events) => {
    expect(read(events)).toMatchObject({ except: ['2027-06-01'], notes: [expect.stringMatching(/^left out.*1 event/)] })
  })

  test.each([
    [
      [google('20270601', 'Feiertag in Bayern\\, Hessen'), google('20270603', 'Feiertag in Berlin')],
      'Feiertag in Bayern, Hessen',
    ],
    [[apple('20270601', 'WORK-HOLIDAY'), apple('20270603')], 'WORK-HOLIDAY'],
  ])('the user must choose among %j', (events, kind) => {
    expect(() => read(events)).toThrow(new RegExp(`"${kind}" \\(1 event\\).*--ics-kind`))
    expect(read(events, { kinds: [kind.toLowerCase()] }).except).toEqual(['2027-06-01'])
  })

  test('in any other file, every kind closes, and a note offers the choice', () => {
    expect(read([described('20270601', 'Stocktaking'), described('20270603', 'Outing')])).toMatchObject({
      except: ['2027-06-01', '2027-06-03'],
      notes: [expect.stringMatching(/"Stocktaking".*"Outing".*--ics-kind/)],
    })
  })
})

test('the notes tell of a meeting, and of an event without end', () => {
  const { except, notes } = read([
    ['DTSTART:20270704', 'RRULE:FREQ=YEARLY'],
    ['UID:b', 'SUMMARY:Review', 'DTSTART:20270301T090000Z', 'DTEND:20270301T100000Z', 'RRULE:FREQ=HOURLY'],
  ])
  expect([except[0], except.at(-1)]).toEqual(['2027-07-04', '2036-07-04'])
  expect(notes).toEqual([
    expect.stringMatching(/1 event with no whole day.*"Review"/),
    expect.stringMatching(/10 years/),
  ])
})

test.each([
  [['DTSTART:20270230'], '"20270230" is not a date'],
  [['DTEND:20270601'], 'it has no DTSTART'],
  [['DTSTART:20270602', 'DTEND:20270601'], 'it ends before it starts'],
  [['DTSTART:20270601', 'RRULE:FREQ=YEARLY;BYMONTH=13'], '"BYMONTH=13" cannot be used'],
  [['DTSTART:20270601', 'RRULE:FREQ=YEARLY;BYEASTER=1'], '"BYEASTER=1" cannot be used'],
  [['DTSTART:20270206', 'RRULE:RSCALE=CHINESE;FREQ=YEARLY'], '"RSCALE=CHINESE" cannot be used'],
  [['DTSTART:20270601', 'RRULE:FREQ=SECONDLY'], '"FREQ=SECONDLY" cannot be used'],
  [['DTSTART:20270601', 'RRULE:COUNT=2'], 'its rule "COUNT=2" has no FREQ'],
])('%j is refused by name', (lines, cause) => {
  expect(() => read([['SUMMARY:Works\\, closed', ...lines]])).toThrow(`the event "Works, closed" on line 2: ${cause}`)
})

test.each([
  ['date,name\n2027-12-25,Christmas', /not an iCalendar file/],
  ['BEGIN:VCALENDAR\nBEGIN:VEVENT\n', /line 2: BEGIN:VEVENT has no END:VEVENT/],
  ['BEGIN:VCALENDAR\nX-NOTE:one\n two\nthree\nEND:VCALENDAR', /line 4: "three" is not like NAME:VALUE/],
])('the file %j is refused', (text, message) => {
  expect(() => readDaysOff(text, { now: 0, timezone: null })).toThrow(message)
})
