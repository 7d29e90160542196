import { definitionToPreview, previewSchedule } from '../../src/model/schedule-preview'
import { rruleOf } from '../../src/model/schedule'
import { TestScheduler } from '../../src/testing'

const NOW = Date.parse('2027-01-01T10:37:12.345Z')
const jobOf = (fields) => ({ id: 'job', definition: definitionToPreview('job', fields), createdAt: NOW })
const preview = (fields, countMax = 3) => previewSchedule(jobOf(fields), new Map(), { after: NOW, countMax })
const times = (fields, count) =>
  preview(fields, count).runs.map(({ startsAt }) => new Date(startsAt).toISOString().slice(0, 19))

const FORTNIGHTLY = 'FREQ=WEEKLY;INTERVAL=2;BYDAY=TU'
const PARIS = 'DTSTART;TZID=Europe/Paris:20270316T090000'

test.each([
  { rrule: FORTNIGHTLY, start_at: '2027-03-16 09:00', timezone: 'Europe/Paris' },
  { rrule: `rrule:${FORTNIGHTLY.toLowerCase()};`, start_at: '2027-03-16T09:00[Europe/Paris]' },
  { rrule: `${PARIS}\r\nRRULE:${FORTNIGHTLY}\r\n` },
  { rrule: `${PARIS}\r\nRRULE:FREQ=WEEKLY;INTE\r\n RVAL=2;BYDAY=TU` },
  { rrule: `\n    RRULE:${FORTNIGHTLY};WKST=SU\n    ${PARIS}\n  ` },
  { rrule: `${PARIS}\\nRRULE:${FORTNIGHTLY}` },
  { rrule: `${PARIS} ${FORTNIGHTLY}`, timezone: 'Europe/Paris' },
  { rrule: `DTSTART:20270316T090000\nRRULE:FREQ=WEEKLY; INTERVAL=2`, timezone: 'Europe/Paris' },
  { rrule: `DTSTART:20270316T080000Z\nRRULE:${FORTNIGHTLY}`, timezone: 'Europe/Paris' },
  { rrule: `DTSTART;TZID="W. Europe Standard Time":20270316T090000\nRRULE:${FORTNIGHTLY}`, timezone: 'Europe/Paris' },
  { rrule: `DTSTART;VALUE=DATE:20270316\nRRULE:${FORTNIGHTLY};BYHOUR=9`, timezone: 'Europe/Paris' },
])('every other Tuesday at nine, through a clock change: %j', (fields) => {
  expect(times(fields)).toEqual(['2027-03-16T08:00:00', '2027-03-30T07:00:00', '2027-04-13T07:00:00'])
  expect(preview(fields).words).toBe('Every 2 weeks on Tuesday at 9 AM (Europe/Paris)')
})

test.each([
  ['EXDATE;TZID=Europe/Paris:20270317T090000,20270318T090000', ['16', '19']],
  ['EXDATE:20270317T080000Z', ['16', '18', '19']],
  ['EXDATE;TZID=America/New_York:20270317T040000\nEXDATE;VALUE=DATE:20270316', ['18', '19']],
])('%s leaves times out, and they still count', (exceptions, days) => {
  const rrule = `${PARIS}\nRRULE:FREQ=DAILY;COUNT=4\n${exceptions}`
  expect(times({ rrule }, 9).map((time) => time.slice(8, 10))).toEqual(days)
})

test.each(['20270317', '20270317T090000', '20270317T080000Z'])('UNTIL=%s includes that time', (until) => {
  expect(times({ rrule: `${PARIS}\nRRULE:FREQ=DAILY;UNTIL=${until}` }, 9)).toHaveLength(2)
})

test('a rule with no start begins at once, and its hours have no stray minutes', () => {
  expect(times({ rrule: 'FREQ=DAILY;COUNT=2' })).toEqual(['2027-01-01T10:37:13', '2027-01-02T10:37:13'])
  expect(times({ rrule: 'FREQ=DAILY;BYHOUR=9', timezone: 'Asia/Kolkata' }, 1)).toEqual(['2027-01-02T03:30:00'])
  expect(times({ rrule: 'FREQ=DAILY;BYHOUR=10;BYMINUTE=45' }, 1)).toEqual(['2027-01-01T10:45:00'])
})

test('dst decides about a time of day, and a rule within the day follows real time', () => {
  const at = (start, rule, dst) =>
    times({ rrule: `DTSTART;TZID=Europe/Paris:${start}\n${rule}`, dst }).map((time) => time.slice(8, 16))
  expect(at('20270327T023000', 'FREQ=DAILY')).toEqual(['27T01:30', '28T01:00', '29T00:30'])
  expect(at('20270327T023000', 'FREQ=DAILY', { gap: 'skip' })).toEqual(['27T01:30', '29T00:30', '30T00:30'])
  expect(at('20271030T023000', 'FREQ=DAILY', { repeat: 'both' })).toEqual(['30T00:30', '31T00:30', '31T01:30'])
  expect(at('20271031T013000', 'FREQ=HOURLY')).toEqual(['30T23:30', '31T00:30', '31T01:30'])
  for (const daily of ['HOURLY;INTERVAL=24', 'HOURLY;BYHOUR=2', 'MINUTELY;BYHOUR=2;BYMINUTE=30']) {
    expect(at('20270327T023000', `FREQ=${daily}`)).toEqual(['27T01:30', '28T01:00', '29T00:30'])
    expect(at('20271030T023000', `FREQ=${daily}`)).toEqual(['30T00:30', '31T00:30', '01T01:30'])
  }
})

test('a monthly rule from the 31st warns that it skips months', () => {
  expect(preview({ rrule: 'FREQ=MONTHLY', start_at: '2027-01-31T09:00Z' }).warnings).toEqual([
    expect.stringContaining('BYMONTHDAY=-1'),
  ])
})

test.each([
  [{ rrule: 'FREQ=YEARLY;BYMONTH=2;BYMONTHDAY=30' }, 'can never fire'],
  [{ rrule: 'FREQ=SECONDLY;BYMONTH=2;BYMONTHDAY=30' }, 'can never fire'],
  [{ rrule: 'FREQ=HOURLY;BYSETPOS=2' }, 'can never fire'],
  [{ rrule: 'DTSTART:20270101T000000Z FREQ=HOURLY;INTERVAL=2;BYHOUR=1' }, 'can never fire'],
  [{ rrule: 'DTSTART:20270101T000000Z FREQ=SECONDLY;INTERVAL=2;BYSECOND=1' }, 'can never fire'],
  [{ rrule: 'FREQ=SECONDLY;INTERVAL=7;BYSECOND=1' }, 'too costly'],
  [{ rrule: 'FREQ=DAILY;BYMONTH=2;BYMONTHDAY=29;COUNT=1000' }, 'too costly'],
  [{ rrule: 'FREQ=DAILY;COUNT=2;UNTIL=20280101' }, 'both COUNT and UNTIL'],
  [{ rrule: 'FREQ=WEEKLY;BYDAY=2TU' }, 'INTERVAL=2'],
  [{ rrule: 'FREQ=WEEKLY;BYDAYS=TU' }, 'did you mean "BYDAY"'],
  [{ rrule: 'FREQ=DAILY;BYHOUR=24' }, 'BYHOUR has "24"'],
  [{ rrule: 'FREQ=DAILY;INTERVAL=0' }, 'INTERVAL has "0"'],
  [{ rrule: 'BYDAY=TU' }, 'has no FREQ'],
  [{ rrule: 'FREQ=DAILY\nRDATE:20270101T000000Z' }, 'has a line "RDATE"'],
  [{ rrule: 'DTSTART:20270230T090000Z FREQ=DAILY' }, 'DTSTART has'],
  [{ rrule: 'DTSTART:20270105T090000 FREQ=DAILY' }, 'has no zone'],
  [{ rrule: 'DTSTART;TZID=Romance Standard Time:20270105T090000 FREQ=DAILY' }, 'IANA name as timezone'],
  [{ rrule: `${PARIS} FREQ=DAILY`, timezone: 'Asia/Tokyo' }, 'another zone'],
  [{ rrule: `FREQ=DAILY${' '.repeat(8000)}` }, 'longer than'],
  [{ rrule: 'FREQ=DAILY', cron: '0 9 * * *' }, 'give only one'],
  [{ cron: `RRULE:${FORTNIGHTLY}` }, 'give it as rrule'],
  [{ every: FORTNIGHTLY }, 'give it as rrule'],
  [{ rrule: '0 9 * * *' }, 'give it as cron'],
  [{ cron: 'every 5 minutes' }, 'give every "5 minutes"'],
  [{ cron: 'every day at 4' }, 'give cron, such as "0 4 * * *"'],
  [{ every: 'day at 4' }, 'give cron, such as "0 4 * * *"'],
  [{ every: 'other Tuesday' }, 'give rrule'],
])('%j is refused: %s', (fields, cause) => {
  expect(() => preview(fields)).toThrow(cause)
})

test('a search for the rarest time takes about one step a day', () => {
  const all = (count) => Array.from({ length: count }, (_, index) => index).join()
  for (const frequency of ['SECONDLY', 'DAILY', 'YEARLY']) {
    const rrule = `FREQ=${frequency};BYMONTH=2;BYMONTHDAY=29;BYDAY=MO;BYHOUR=${all(24)};BYMINUTE=${all(60)};BYSECOND=${all(60)}`
    const rule = rruleOf(jobOf({ rrule }))
    rule.search.stepCount = 0
    expect(rule.next(Date.parse('2072-03-01'))).toBe(Date.parse('2112-02-29'))
    expect(rule.search.stepCount).toBeLessThan(16_000)
  }
})

test('a rule works with bounds, a calendar, a backfill, an edit and its own end', async () => {
  const days = []
  const handlers = { t: ({ scheduledTime }) => void days.push(scheduledTime.getUTCDate()) }
  const scheduler = new TestScheduler({ now: '2027-01-06T12:00Z', handlers })
  const job = { jobId: 'a', type: 't', rrule: 'DTSTART:20270104T090000Z\nRRULE:FREQ=DAILY;COUNT=9' }
  await scheduler.schedule({ ...job, startAt: '2027-01-08T00:00Z', calendar: { days: 'MON-FRI', ifClosed: 'skip' } })
  await scheduler.backfill('a', { from: '2027-01-01T00:00Z', to: '2027-01-05T12:00Z' })
  await scheduler.advance('10 days')
  expect(days).toEqual([4, 5, 8, 11, 12])
  expect(scheduler.events.find(({ event }) => event === 'job.exhausted').code).toBe('last_occurrence')
  await expect(scheduler.schedule({ ...job, jobId: 'b' }, { wait: true })).rejects.toThrow('never comes due')

  await scheduler.schedule({ jobId: 'c', type: 't', cron: '0 9 * * *', overlap: 'skip' })
  await scheduler.update('c', { rrule: FORTNIGHTLY }, { wait: true })
  expect(await scheduler.get('c')).toMatchObject({ cron: null, rrule: FORTNIGHTLY, overlap: 'skip', timezone: 'UTC' })
  await scheduler.update('c', { rrule: null }, { wait: true })
  expect(await scheduler.get('c')).toMatchObject({ rrule: null, overlap: null })
})
