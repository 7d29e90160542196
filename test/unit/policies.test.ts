import { Cron } from '../../src/model/time/cron'
import { overlapAction, missedTimesToRun } from '../../src/model/time/policies'
import { between, every, occurrences } from '../../src/model/time/recurrence'

test.each([
  ['once', 55, 1000, [50]],
  ['skip', 55, 1000, []],
  ['all', 55, 1000, [10, 20, 30, 40, 50]],
  ['all', 55, 2, [40, 50]],
  ['all', 55, 0, []],
  ['all', 1e12, 3, [1e12 - 20, 1e12 - 10, 1e12]],
  ['once', 10, 1000, [10]],
])('misfire %s, of every 10 ms from 10 to %d with room for %d, runs %j', (policy, until, room, expected) => {
  expect(missedTimesToRun(policy, every(10, 0), 10, until, room)).toEqual(expected)
})

test('misfire keeps inside a job’s end', () => {
  const bounded = between(every(10, 0), 0, 35)
  expect(['once', 'all'].map((policy) => missedTimesToRun(policy, bounded, 10, 99, 2))).toEqual([[30], [20, 30]])
})

test.each([
  ['allow', 99, 5, 'start'],
  ['allow', 100, 0, 'skip'],
  ['skip', 0, 0, 'start'],
  ['skip', 1, 0, 'skip'],
  ['queue', 0, 0, 'start'],
  ['queue', 1, 0, 'wait'],
  ['queue', 1, 1, 'skip'],
  ['replace', 0, 0, 'start'],
  ['replace', 1, 0, 'replace'],
])('overlap %s, with %d open and %d waiting, says %s', (policy, open, waiting, expected) => {
  expect(overlapAction(policy, open, waiting, 100)).toBe(expected)
})

const timesOf = (cron, after, count) =>
  occurrences(cron, Date.parse(after), Infinity, count).map((time) => new Date(time).toISOString().slice(5, 16))

test.each([
  [{ gap: 'skip', repeat: 'first' }, '30 2 * * *', '2027-03-14', ['03-15T06:30']],
  [{ gap: 'shift', repeat: 'last' }, '30 1 * * *', '2027-11-07', ['11-07T06:30', '11-08T06:30']],
  [
    { gap: 'shift', repeat: 'both' },
    '15,45 1 * * *',
    '2027-11-07',
    ['11-07T05:15', '11-07T05:45', '11-07T06:15', '11-07T06:45', '11-08T06:15'],
  ],
])('dst %j', (dst, cron, after, expected) => {
  expect(timesOf(Cron.parse(cron, 'America/New_York', dst), after, expected.length)).toEqual(expected)
})

test.each([
  ['0 0 * * FRI-MON', ['01-01T00:00', '01-02T00:00', '01-03T00:00', '01-04T00:00', '01-08T00:00']],
  ['0 22-2/2 * * *', ['01-01T00:00', '01-01T02:00', '01-01T22:00']],
  ['0 0 1 DEC-FEB *', ['01-01T00:00', '02-01T00:00', '12-01T00:00']],
  ['0 0 LW * *', ['01-29T00:00', '02-26T00:00', '03-31T00:00']],
  ['0 0 31W * *', ['01-29T00:00', '03-31T00:00', '05-31T00:00']],
  ['cron(0 9 ? * 2#1 *)', ['01-04T09:00', '02-01T09:00']],
  ['cron(0 9 ? * 6L 2027)', ['01-29T09:00']],
  ['0 0 9 ? * L', ['01-02T09:00']],
  ['0 0 9 ? * MON#1 2027-2030/2', ['01-04T09:00']],
  ['@DAILY', ['01-01T00:00']],
  ['TZ=Europe/Paris @daily', ['01-01T23:00']],
])('"%s" fires at %j', (cron, expected) =>
  expect(timesOf(Cron.parse(cron, null), '2027-01-01', expected.length)).toEqual(expected),
)

test.each([
  ['0 0 9 ? * 2-6 *', 'as in "MON-FRI"'],
  ['0 12 * * ? *', 'write it as "cron(0 12 * * ? *)"'],
  ['0 12 1 * * 2027', 'write it as "cron('],
  ['cron(0 9 ? * 0 *)', 'from 1 for Sunday'],
  ['@every 90s', 'give every "90s"'],
  ['rate(5 minutes)', 'give every "5 minutes"'],
  ['0 0 0 29 2 ? 2027', 'can never fire'],
  ['0 0 L-30 2 *', 'can never fire'],
  ['H(50-70) * * * *', 'is not a minute'],
  ['70-5 * * * *', 'is not a minute'],
  ['CRON_TZ=Asia/Tokyo @daily', 'another zone'],
])('"%s" is refused', (cron, cause) => expect(() => Cron.parse(cron, 'UTC')).toThrow(cause))

test('H is fixed for a job, and spread over jobs', () => {
  const minuteOf = (cron, seed) => new Date(Cron.parse(cron, null, null, seed).next(-1)).getUTCMinutes()
  const seeds = Array.from({ length: 1000 }, (_, index) => `job-${index}`)
  const spreadOf = (cron) => new Set(seeds.map((seed) => minuteOf(cron, seed))).size
  expect(['H * * * *', 'H/15 * * * *', 'H(10-19) * * * THU'].map(spreadOf)).toEqual([60, 15, 10])
  // Stored jobs depend on this.
  expect(Cron.parse('H H * * *', null, null, 'nightly').fields.slice(1, 3)).toEqual(['29', '14'])
})
