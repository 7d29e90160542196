import { explainError } from '../../src/dashboard/state/field-errors'
import { impliedZoneOf } from '../../src/dashboard/state/form-zone'
import { withOffset } from '../../src/dashboard/state/typed-time'

test.each([
  ['2027-03-01 9:00', 'Asia/Tokyo', '2027-03-01T09:00:00+09:00'],
  ['2027-03-01', 'America/St_Johns', '2027-03-01T00:00:00-03:30'],
  ['2027-03-01T09:00:30', 'UTC', '2027-03-01T09:00:30Z'],
  ['2027-10-31 02:30', 'Europe/Paris', '2027-10-31T02:30:00+02:00'],
  ['2027-03-28 02:30', 'Europe/Paris', null],
  ['2027-03-01T09:00+01:00', 'Asia/Tokyo', '2027-03-01T09:00+01:00'],
  ['soon', 'UTC', 'soon'],
])('%s, typed in %s, is %s', (text, zone, sent) => {
  expect(withOffset(text, zone)).toBe(sent)
})

test.each([
  [{ kind: 'run_at' }, 'America/New_York'],
  [{ kind: 'run_at', startZone: '+02:00' }, '+02:00'],
  [{ kind: 'every' }, 'UTC'],
  [{ kind: 'every', startZone: '+02:00' }, '+02:00'],
  [{ kind: 'cron', cron: '0 9 * * *', startZone: '+02:00' }, 'UTC'],
  [{ kind: 'cron', cron: 'CRON_TZ=Asia/Tokyo 0 9 * * *' }, 'Asia/Tokyo'],
  [{ kind: 'cron', cron: 'CRON_TZ=Asia/Tok 0 9 * * *' }, 'UTC'],
  [{ kind: 'rrule', rrule: 'DTSTART;TZID=Europe/Paris:20270105T090000 RRULE:FREQ=DAILY' }, 'Europe/Paris'],
  [{ kind: 'rrule', rrule: 'FRE' }, 'UTC'],
])('with no time zone, the form of %j is in %s, and says so', (schedule, zone) => {
  expect(impliedZoneOf(schedule, 'America/New_York')).toEqual({ zone, text: expect.stringContaining(`in ${zone}`) })
})

const FIELDS = Object.entries({
  rate: 'Rate',
  key_rate: 'Rate of each key',
  start_at: 'Starts',
  end_at: 'Ends',
  calendar: 'Calendar',
  dates: 'Closed on',
}).map(([name, label]) => ({ name, label }))

test.each([
  ['rate', 'rate: is 0', 'rate', 'Rate: is 0'],
  ['per_key.rate', 'per_key.rate: is 0', 'key_rate', 'Rate of each key: is 0'],
  ['calendar.dates[2]', 'calendar.dates[2]: is no date', 'dates', 'Closed on: is no date'],
  ['calendar.hours', 'calendar.hours: is empty', 'calendar', 'Calendar: is empty'],
  ['end_at', 'end_at: "start_at" is before start_at', 'end_at', 'Ends: "start_at" is before “Starts”'],
  [undefined, 'start_at: is past', 'start_at', 'Starts: is past'],
  ['rate', 'That is too fast.', 'rate', 'That is too fast.'],
  ['lead', 'lead: is too long', undefined, 'lead: is too long'],
])('an error about %s, %s, goes to the field %s', (field, message, name, text) => {
  const explained = explainError({ field, message }, FIELDS)
  expect([explained.field?.name, explained.text]).toEqual([name, text])
})
