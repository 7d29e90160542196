import { Temporal } from '@js-temporal/polyfill'
import { crc32c } from '@node-rs/crc32'
import fc from 'fast-check'
import { readJobs } from '../../src/cli/import/read-jobs'
import { checkCommand } from '../../src/client/check-command'
import { Calendar } from '../../src/model/calendar'
import { readCommand } from '../../src/model/command'
import { defineJob, isSameDefinition, isSameSchedule, viewOfDefinition } from '../../src/model/definition'
import { JOB_FIELD_LIST } from '../../src/model/job-fields'
import { newJobCountsFrom, recurrenceOf } from '../../src/model/schedule'
import { definitionToPreview, previewSchedule } from '../../src/model/schedule-preview'
import { formatWithZone, zoneWrittenIn } from '../../src/model/time/time'
import { JOB, TYPES_BY_FORMAT } from '../../src/shard/format/values'
import { TestScheduler } from '../../src/testing'

const NOW = '2027-02-01T00:00Z'
const PARIS = '2027-03-01T00:00+01:00[Europe/Paris]'
const NEW_YORK = { timezone: 'America/New_York', start_at: '2027-03-01 09:00' }
const DAYTIME = { hours: '08:00-21:00' }
const wait = { wait: true }

const short = (time) => new Date(time).toISOString().slice(5, 16)
const define = (values) => defineJob('job', readCommand('job', { values: { type: 'bill', ...values } }).changes)

function times(values, countMax = 3) {
  const job = { id: 'job', definition: definitionToPreview('job', values), createdAt: Date.parse(NOW) }
  return previewSchedule(job, new Map(), { after: job.createdAt, countMax }).runs.map(({ startsAt }) => short(startsAt))
}

function start() {
  const starts = []
  const scheduler = new TestScheduler({
    now: NOW,
    retention: '1000d',
    handlers: { bill: () => void starts.push(short(scheduler.now)) },
  })
  return { scheduler, starts }
}

test.each([
  [PARIS, 'Europe/Paris'],
  ['2027-03-01T00:00+01:00[!Europe/Paris][u-ca=iso8601]', 'Europe/Paris'],
  ['2027-03-01 00:00 Europe/Paris', 'Europe/Paris'],
  ['2027-03-01T00:00Z[Europe/London]', 'Europe/London'],
  ['2027-03-01T00:00Z[UTC]', 'UTC'],
  ['2027-03-01T00:00+09:00[+09:00]', '+09:00'],
  ['2027-03-01 00:00:00-0330', '-03:30'],
  ['Mon Mar 01 2027 00:00:00 GMT+0100 (Central European Standard Time)', '+01:00'],
  ['2027-03-01T00:00:00.000Z', null],
  ['2027-03-01T00:00+00:00', null],
  ['Mon, 01 Mar 2027 00:00:00 GMT', null],
  ['2027-03-01 00:00', null],
  [1803859200000, null],
])('the zone written in %j is %j', (time, zone) => {
  expect(zoneWrittenIn(time)).toBe(zone)
})

test.each([
  [{ ...NEW_YORK, every: '2 weeks' }, ['03-01T14:00', '03-15T13:00', '03-29T13:00']],
  [{ ...NEW_YORK, every: 'P14D' }, ['03-01T14:00', '03-15T13:00', '03-29T13:00']],
  [{ ...NEW_YORK, every: '336h' }, ['03-01T14:00', '03-15T14:00', '03-29T14:00']],
  [{ ...NEW_YORK, every: '1209600 seconds' }, ['03-01T14:00', '03-15T14:00', '03-29T14:00']],
  [{ ...NEW_YORK, every: '13d12h' }, ['03-01T14:00', '03-15T02:00', '03-28T14:00']],
  [{ ...NEW_YORK, every: '1d', start_at: '2027-03-13 02:30' }, ['03-13T07:30', '03-14T07:00', '03-15T06:30']],
  [
    { ...NEW_YORK, every: '1d', start_at: '2027-03-13 02:30', dst: { gap: 'skip' } },
    ['03-13T07:30', '03-15T06:30', '03-16T06:30'],
  ],
  [{ every: '2 weeks', start_at: PARIS }, ['02-28T23:00', '03-14T23:00', '03-28T22:00']],
  [{ every: '1 month', start_at: PARIS }, ['02-28T23:00', '03-31T22:00', '04-30T22:00']],
  [{ every: '1 month', start_at: '2027-03-01T00:00+01:00' }, ['02-28T23:00', '03-31T23:00', '04-30T23:00']],
  [{ every: '1 month', start_at: PARIS, timezone: 'UTC' }, ['02-28T23:00', '03-28T23:00', '04-28T23:00']],
  [{ cron: '0 9 * * *', start_at: PARIS }, ['03-01T09:00', '03-02T09:00', '03-03T09:00']],
  [{ run_at: '2027-03-01T23:00+09:00', calendar: DAYTIME }, ['03-01T23:00']],
  [{ run_at: '2027-03-01T23:00+09:00', calendar: { ...DAYTIME, timezone: 'UTC' } }, ['03-01T14:00']],
  [{ run_at: '2027-03-01T23:00+01:00[Europe/Pariss]' }, ['03-01T22:00']],
])('%j starts at %j', (values, expected) => {
  expect(times(values)).toEqual(expected)
})

test.each([
  [{ every: '1 month', start_at: '2027-03-01T00:00+01:00[Europe/Pariss]' }, /start_at.*not a known time zone/],
  [{ every: '1 day', dst: { gap: 'skip' } }, /dst.*has a meaning only with/],
  [{ delay: '1h', calendar: DAYTIME }, /neither it nor the job has a time zone/],
])('%j is refused', (values, message) => {
  expect(() => times(values)).toThrow(message)
})

test('days on the wall clock agree with Temporal, over clock changes', () => {
  const zones = fc.constantFrom('America/New_York', 'Australia/Lord_Howe', 'America/Santiago', 'Pacific/Kiritimati')
  fc.assert(
    fc.property(zones, fc.constantFrom(1, 3, 7, 14), fc.integer({ min: 3, max: 22 }), (timezone, days, hour) => {
      const first = Temporal.ZonedDateTime.from({ timeZone: timezone, year: 2027, month: 3, day: 5, hour })
      const definition = define({ every: `${days} days`, start_at: first.toString() })
      const recurrence = recurrenceOf({ id: 'job', definition, createdAt: 0 })
      const anchor = first.epochMilliseconds
      for (let index = 1, previous = anchor; index * days < 45; index++) {
        const time = first.add({ days: index * days }).epochMilliseconds
        const found = [recurrence.next(previous), recurrence.latest(anchor, time), recurrence.latest(anchor, time - 1)]
        expect(found).toEqual([time, time, previous])
        previous = time
      }
    }),
    { numRuns: 25 },
  )
})

test('a job that is read back and sent again is the same job, with the same times', () => {
  const schedules = [
    { run_at: true },
    { cron: '0 9 * * *' },
    ...['1d', '24h', '2 weeks', '36h', '1 month'].map((every) => ({ every })),
  ]
  for (const schedule of schedules) {
    for (const time of [PARIS, '2027-03-01T00:00+09:00', '2027-03-01T00:00Z']) {
      for (const timezone of [undefined, 'UTC', 'America/New_York']) {
        for (const calendar of [undefined, { days: 'MON-FRI' }]) {
          const field = schedule.run_at ? 'run_at' : 'start_at'
          const values = { ...schedule, [field]: time, timezone, calendar }
          const view = viewOfDefinition(define(values))
          const again = Object.fromEntries(JOB_FIELD_LIST.map(({ name }) => [name, view[name] ?? undefined]))
          // Only a cron job's zone needs more than the job's own fields.
          if (schedule.cron) again[field] = formatWithZone(Date.parse(view[field]), view.start_zone)
          expect(viewOfDefinition(define(again))).toEqual(view)
          expect([isSameDefinition, isSameSchedule].map((isSame) => isSame(define(again), define(values)))).toEqual([
            true,
            true,
          ])
          expect(times(again, 40)).toEqual(times(values, 40))
        }
      }
    }
  }
})

test.each([
  [{ every: '1 day' }, { every: '24h' }, true],
  [{ every: '1 day' }, { every: '1 day', timezone: 'UTC' }, true],
  [{ run_at: PARIS }, { run_at: '2027-02-28T23:00Z' }, true],
  [{ ...NEW_YORK, every: '1 day' }, { ...NEW_YORK, every: '24h' }, false],
  [{ every: '1 month', start_at: PARIS }, { every: '1 month', start_at: '2027-03-01T00:00+01:00' }, false],
])('that %j is the same as %j is %j', (left, right, expected) => {
  const isSame = [isSameDefinition, isSameSchedule].map((compare) => compare(define(left), define(right)))
  expect(isSame).toEqual([expected, expected])
})

test.each([
  [-60_000, -60_001],
  [0, -1],
  [-60_001, 0],
  [5000, 0],
])('a new job whose start is %d ms from its command counts from %d', (startMs, fromMs) => {
  const sentAt = Date.parse(NOW)
  expect(newJobCountsFrom(define({ every: '1 month', start_at: sentAt + startMs }), sentAt)).toBe(sentAt + fromMs)
})

test("an import keeps a row's zone, and gives days the file's zone", async () => {
  async function* file() {
    yield `type,every,start_at\nbill,2 weeks,${PARIS}\nbill,2 weeks,2027-03-01 09:00\n`
  }
  const found = []
  for await (const { command } of readJobs(file(), { timezone: 'America/New_York' })) {
    const { every, start_at } = JSON.parse(command)
    found.push(times({ every, start_at }).at(-1))
  }
  expect(found).toEqual(['03-28T22:00', '03-29T13:00'])
})

describe('hours with no zone', () => {
  const refusal = { code: 'invalid_field', field: 'calendar' }

  test.each([{}, { runAt: new Date('2027-03-01') }, { runAt: '2027-03-01T00:00+00:00' }, { cron: '@daily' }])(
    'get %j rejected',
    async (schedule) => {
      const job = { type: 'bill', ...schedule, calendar: DAYTIME }
      expect(checkCommand(job).needs.calendar.jobZone).toBeNull()
      await expect(start().scheduler.schedule(job, wait)).rejects.toMatchObject(refusal)
    },
  )

  test('get an update rejected that takes the zone away, and a named zone outlasts a new time', async () => {
    const { scheduler, starts } = start()
    const job = { type: 'bill', calendar: DAYTIME }
    await scheduler.schedule({ ...job, jobId: 'zone', delay: '100d', timezone: 'Asia/Tokyo' })
    await scheduler.schedule({ ...job, jobId: 'offset', runAt: '2027-09-01T23:00+09:00' })
    await scheduler.schedule({ ...job, jobId: 'name', runAt: '2027-09-01T23:00+09:00[Asia/Tokyo]' })
    const runAt = new Date('2027-02-01T14:00Z')
    await expect(scheduler.update('zone', { timezone: null }, wait)).rejects.toMatchObject(refusal)
    await expect(scheduler.update('offset', { runAt }, wait)).rejects.toMatchObject(refusal)
    await scheduler.update('name', { runAt })
    await scheduler.advance('2d')
    expect(starts).toEqual(['02-01T23:00'])
  })
})

describe('a job that format 2 has stored', () => {
  /** Schedules a job as format 2 understood it, and stores its head with format 2's schema. */
  async function storeInFormat2(scheduler, job) {
    const latestRow = JOB.row.bind(JOB)
    jest.spyOn(JOB, 'row').mockImplementation((key, head) => {
      const seed = [...key].reduce((sum, letter) => (Math.imul(sum, 31) + letter.charCodeAt(0)) | 0, 0) >>> 1
      const record = Buffer.concat([Buffer.from([2]), TYPES_BY_FORMAT[1].Job.toBuffer(head)])
      const checksum = Buffer.alloc(4)
      checksum.writeUInt32LE(crc32c(record, seed))
      return { ...latestRow(key, head), value: Buffer.concat([record, checksum]) }
    })
    // Format 2 took hours with no zone.
    jest.spyOn(Calendar.prototype, 'refuseIfZoneIsMissing').mockImplementation()
    await scheduler.schedule({ type: 'bill', jobId: 'job', ...job })
    jest.restoreAllMocks()
  }

  const fortnights = { every: '2 weeks', timezone: 'America/New_York', startAt: '2027-03-01 09:00', maxRuns: 3 }
  const monthly = { every: '1 month', startAt: PARIS, maxRuns: 3 }
  const reminder = { runAt: '2027-03-01T23:00+09:00', calendar: DAYTIME }

  test.each([
    [fortnights, { every: '336h' }, ['03-01T14:00', '03-15T14:00', '03-29T14:00']],
    [monthly, { startAt: '2027-02-28T23:00Z' }, ['02-28T23:00', '03-28T23:00', '04-28T23:00']],
    [reminder, { runAt: '2027-03-01T14:00Z' }, ['03-01T14:00']],
  ])('keeps its times through daily deploys of %j', async (written, understood, expected) => {
    const { scheduler, starts } = start()
    await storeInFormat2(scheduler, { ...written, ...understood })
    const job = { type: 'bill', jobId: 'job', ...written }
    await scheduler.update('job', { maxAttempts: 3 })
    await scheduler.schedule(job)
    for (let day = 0; day < 95; day++) {
      for (const op of ['upsert', 'create']) {
        expect(await scheduler.schedule({ ...job, op }, wait)).toMatchObject({ outcome: 'unchanged' })
      }
      expect((await scheduler.apply({ jobs: [job] })).changes).toEqual([])
      await scheduler.advance('1d')
    }
    expect(starts).toEqual(expected)
  })

  test('says so, and follows the wall clock once it has a new start', async () => {
    const { scheduler, starts } = start()
    await storeInFormat2(scheduler, { ...fortnights, every: '336h' })
    expect(await scheduler.get('job')).toMatchObject({ every: '336h', keepsOldTimes: true })
    await scheduler.schedule({ type: 'bill', jobId: 'job', ...fortnights, startAt: '2027-03-02 09:00' })
    expect(await scheduler.get('job')).toMatchObject({ every: '14d', keepsOldTimes: false })
    await scheduler.advance('60d')
    expect(starts).toEqual(['03-02T14:00', '03-16T13:00', '03-30T13:00'])
  })
})
