import { LIMITS } from '../../src/model/limits'
import { TABLE } from '../../src/shard/format/keys'
import { TestScheduler } from '../../src/testing'
import { Scenario } from './scenario'
import { DAY_MS } from './world'

const SCHEDULE = { type: 'email', payload: 'first', delay: '1h', command_id: 'make' }
const DELETE = { op: 'delete', command_id: 'erase' }

let story
beforeEach(() => void (story = new Scenario()))
afterEach(() => jest.restoreAllMocks())

const storedIn = (...tables) => story.world.storedKeys().filter((key) => tables.includes(key[0]))

/** A batch is applied in one step, so what it remembers has not been stored yet. */
const SENDERS = {
  'one by one': async (...commands) => {
    for (const command of commands) await story.send(command)
  },
  'in one step': async (...commands) => {
    for (const command of commands) story.world.produce('jobs', 'job', command)
    await story.wait('1s')
  },
}

describe.each(Object.entries(SENDERS))('sent %s,', (_, send) => {
  test('a repeated delete leaves the job that was scheduled in between', async () => {
    await send(SCHEDULE, DELETE, { ...SCHEDULE, payload: 'second', command_id: 'remake' }, DELETE)
    expect(story.news().slice(-2)).toEqual(['job.scheduled', 'job.unchanged'])
    expect((await story.job()).payload).toBe('"second"')
  })

  test('so does one that found no job the first time', async () => {
    await send(DELETE, SCHEDULE, DELETE, SCHEDULE)
    expect(story.news()).toEqual([
      'command.rejected not_found',
      'job.scheduled',
      'command.rejected not_found',
      'job.unchanged',
    ])
    expect((await story.job()).status).toBe('PENDING')
  })

  test('a repeated schedule does not revive a deleted job', async () => {
    await send(SCHEDULE, { op: 'delete' }, SCHEDULE)
    expect(story.events().at(-1)).toEqual({
      event: 'job.unchanged',
      job_id: 'job',
      command_id: 'make',
      at: expect.any(Number),
      event_id: expect.any(String),
    })
    expect(await story.job()).toBeNull()
  })

  test("a repeat changes nothing after more commands than a job's head remembers", async () => {
    const updates = Array.from({ length: 3 * LIMITS.remembered }, (_, payload) => ({
      op: 'update',
      payload,
      command_id: `update-${payload}`,
    }))
    await send(SCHEDULE, ...updates, SCHEDULE, ...updates)
    expect(await story.job()).toMatchObject({ version: updates.length + 1, payload: String(updates.length - 1) })
  })
})

test('a refused command that has been corrected may keep its id', async () => {
  const update = { op: 'update', payload: 'second', command_id: 'edit' }
  await SENDERS['one by one'](SCHEDULE, { ...update, if_version: 7 }, { ...update, if_version: 1 })
  expect(story.news()).toEqual(['job.scheduled', 'command.rejected conflict', 'job.updated'])
})

test('a command whose calendar was missing is applied when it is sent again', async () => {
  await story.send({ ...SCHEDULE, calendar: 'office' })
  story.world.setCalendar('office', { timezone: 'UTC', hours: '09:00-17:00' })
  await story.send({ ...SCHEDULE, calendar: 'office' })
  expect(story.news()).toEqual(['command.rejected unknown_calendar', 'job.scheduled'])
})

test("another job's command may have the same id", async () => {
  await SENDERS['one by one'](SCHEDULE, DELETE)
  await story.send(SCHEDULE, 'other')
  expect(story.news().at(-1)).toBe('job.scheduled')
})

test('a repeat does not run a job again after a short retention', async () => {
  story = new Scenario({ retentionMs: 1000 })
  await story.send({ ...SCHEDULE, delay: '0s' })
  await story.report('succeeded')
  await story.wait('1m')
  await story.send({ ...SCHEDULE, delay: '0s' })
  expect([await story.job(), story.executions().length]).toEqual([null, 1])
})

test('ordinary commands store no receipt', async () => {
  await SENDERS['one by one'](SCHEDULE, { op: 'cancel', command_id: 'stop' })
  expect(storedIn(TABLE.receipt)).toEqual([])
})

test('ids outlast a bulk delete and a lost disk, show nothing of the job, and go after a day', async () => {
  const [jobId, schedule] = ['ann@example.com', { ...SCHEDULE, command_id: 'make-ann@example.com' }]
  await story.send(schedule, jobId)
  story.world.bulk('delete', { prefix: 'ann' })
  await story.wait('2s')
  story.world.crashAndRestart(story.server, 1)
  story.server.disks[0].wipe()
  story.world.clockShiftMs += DAY_MS - 60_000
  await story.wait('1s')
  await story.send(schedule, jobId)
  expect(story.news().slice(-2)).toEqual(['job.deleted', 'job.unchanged'])
  expect([...story.server.disks[0].rows].filter((row) => /ann@|"first"/.test(row.join()))).toEqual([])

  story.world.clockShiftMs += 15 * 60_000
  await story.wait('2s')
  expect(storedIn(TABLE.receipt, TABLE.receiptPage, TABLE.receiptQueue)).toEqual([])
})

test('beyond the limit, the oldest ids are forgotten first', async () => {
  jest.replaceProperty(LIMITS, 'receipts', 4)
  for (const jobId of ['a', 'b', 'c']) {
    await story.send(SCHEDULE, jobId)
    await story.send(DELETE, jobId)
  }
  expect(storedIn(TABLE.receipt)).toHaveLength(4)
  story.news()
  for (const jobId of ['a', 'b', 'c']) await story.send(SCHEDULE, jobId)
  expect(story.news()).toEqual(['job.scheduled', 'job.unchanged', 'job.unchanged'])
})

test('a TestScheduler ignores repeats in the same way', async () => {
  const scheduler = new TestScheduler({ handlers: { email() {} } })
  const job = { jobId: 'a', type: 'email', delay: '48h', commandId: 'make' }
  await scheduler.schedule(job)
  await scheduler.delete('a', { commandId: 'erase' })
  expect(await scheduler.schedule(job, { wait: true })).toEqual({ jobId: 'a', outcome: 'unchanged', status: null })
  await scheduler.schedule({ ...job, commandId: 'remake' })
  await scheduler.delete('a', { commandId: 'erase' })
  await scheduler.advance('72h')
  expect((await scheduler.get('a')).status).toBe('SUCCEEDED')
})
