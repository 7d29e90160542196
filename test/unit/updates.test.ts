// An update changes only what it names.
import { readCommand } from '../../src/model/command'
import { checkedDefinition } from '../../src/model/checked-definition'
import { viewOfDefinition } from '../../src/model/definition'
import { TestScheduler } from '../../src/testing'

const wait = { wait: true }
const [PARIS, NEW_YORK] = ['Europe/Paris', 'America/New_York']
const short = (time) => new Date(time).toISOString().slice(5, 16)
const changesOf = (values) => readCommand('job', { values }).changes

function start(now = '2027-02-15T00:00Z') {
  const starts = []
  const scheduler = new TestScheduler({ now, handlers: { bill: () => void starts.push(short(scheduler.now)) } })
  return { scheduler, starts }
}

/** The fields in which a job reads differently after an update. */
function differences(fields, update) {
  const context = { calendars: new Map(), now: Date.parse('2027-02-15T00:00Z') }
  const stored = checkedDefinition('job', changesOf({ type: 'bill', ...fields }), { ...context, isUpdate: false })
  const updated = checkedDefinition('job', changesOf(update), { ...context, stored, isUpdate: true })
  const [before, after] = [stored, updated].map(viewOfDefinition)
  return Object.fromEntries(
    Object.entries(after).filter(([name, value]) => JSON.stringify(value) !== JSON.stringify(before[name])),
  )
}

const SCHEDULES = [
  { run_at: '2027-03-01T00:00+01:00' },
  { delay: '1h' },
  { cron: `CRON_TZ=${PARIS} 0 9 * * *`, end_at: '2028-01-01T00:00Z' },
  { every: '1 month', start_at: `2027-03-01T00:00+01:00[${PARIS}]`, max_runs: 3 },
  { every: '1 month', start_at: '2027-03-01T00:00+09:00' },
  { every: '24h', timezone: PARIS, overlap: 'skip' },
  { rrule: `DTSTART;TZID=${PARIS}:20270301T000000 RRULE:FREQ=MONTHLY` },
]
const UPDATES = [
  { spread: '1m' },
  { expire_after: '1h' },
  { alert_after: '1h' },
  { max_attempts: 3 },
  { timeout: '1m' },
]

test.each(SCHEDULES)('each plain field of %j changes alone', (fields) => {
  for (const update of UPDATES) expect(differences(fields, update)).toEqual(update)
})

test.each([
  [{ cron: `CRON_TZ=${PARIS} 0 9 * * *` }, { cron: '0 10 * * *' }],
  [{ cron: `0 9 * * * ${PARIS}` }, { every: '1 month' }],
  [{ every: '1 month', start_at: `2027-03-01T00:00+01:00[${PARIS}]` }, { cron: '0 0 1 * *' }],
  [{ rrule: `DTSTART;TZID=${PARIS}:20270301T000000 RRULE:FREQ=MONTHLY` }, { rrule: 'FREQ=WEEKLY' }],
])('the zone of %j outlasts the new schedule %j', (fields, update) => {
  expect(differences(fields, update)).not.toHaveProperty('timezone')
})

test('a new schedule may name another zone, and null resets a zone that came with the start', () => {
  expect(differences({ cron: `0 9 * * * ${PARIS}` }, { cron: `0 9 * * * ${NEW_YORK}` }).timezone).toBe(NEW_YORK)
  expect(differences(SCHEDULES[3], { timezone: null })).toEqual({
    timezone: 'UTC',
    start_at: '2027-03-01T00:00:00.000Z',
  })
})

test.each(['DTSTART:20270228T230000Z', 'DTSTART:20270301T000000 EXDATE:20270331T220000Z'])(
  'a rule with %s gets another zone only if the update gives the rule too',
  (times) => {
    const fields = { rrule: `${times} RRULE:FREQ=MONTHLY`, timezone: PARIS }
    expect(() => differences(fields, { timezone: NEW_YORK })).toThrow(expect.objectContaining({ field: 'timezone' }))
    expect(differences(fields, { ...fields, timezone: NEW_YORK })).toEqual({ timezone: NEW_YORK })
  },
)

test.each([{ after: ['a'] }, { children: 2 }, { parent: 'p' }])(
  'a job with %j recurs only once that is reset',
  (link) => {
    const [field] = Object.keys(link)
    for (const schedule of [{ cron: '* * * * *' }, { every: '1h' }, { rrule: 'FREQ=DAILY' }]) {
      expect(() => differences(link, schedule)).toThrow(expect.objectContaining({ code: 'invalid_field', field }))
      expect(differences(link, { ...schedule, [field]: null })).toMatchObject({ ...schedule, [field]: null })
    }
    expect(differences(link, { delay: '1h' })).toEqual({ delay: '1h' })
  },
)

describe.each([
  { every: '1 month', startAt: '2027-03-01 00:00' },
  { rrule: 'FREQ=MONTHLY', startAt: '2027-03-01 00:00' },
  { rrule: 'DTSTART:20270301T000000 RRULE:FREQ=MONTHLY' },
  { cron: '0 0 1 * *' },
])('a job with %j', (schedule) => {
  test('keeps its day and its last run in another zone', async () => {
    const { scheduler, starts } = start()
    await scheduler.schedule({ jobId: 'job', type: 'bill', ...schedule, endAt: '2027-04-01 00:00', timezone: PARIS })
    await scheduler.update('job', { timezone: NEW_YORK }, wait)
    await scheduler.advance('90d')
    expect(starts).toEqual(['03-01T05:00', '04-01T04:00'])
  })

  test('does not run twice in a month when it moves west, even if it is edited again', async () => {
    const { scheduler, starts } = start()
    await scheduler.schedule({ jobId: 'job', type: 'bill', ...schedule, timezone: PARIS })
    await scheduler.advance('14d')
    await scheduler.update('job', { timezone: NEW_YORK }, wait)
    await scheduler.update('job', { endAt: '2028-01-01 00:00' }, wait)
    await scheduler.advance('40d')
    expect(starts).toEqual(['02-28T23:00', '04-01T04:00'])
  })

  test('leaves no month out when it moves east', async () => {
    const { scheduler, starts } = start()
    await scheduler.schedule({ jobId: 'job', type: 'bill', ...schedule, timezone: NEW_YORK })
    await scheduler.advance('45d')
    await scheduler.update('job', { timezone: PARIS }, wait)
    await scheduler.advance('40d')
    expect(starts).toEqual(['03-01T05:00', '04-01T00:00', '04-30T22:00'])
  })
})

test('a monthly job that counts from its creation keeps its day too', async () => {
  const { scheduler, starts } = start('2027-02-01T00:00Z')
  await scheduler.schedule({ jobId: 'job', type: 'bill', every: '1 month' })
  await scheduler.update('job', { timezone: NEW_YORK }, wait)
  await scheduler.advance('62d')
  expect(starts).toEqual(['03-01T05:00', '04-01T04:00'])
})

test('an hourly job goes on as it was in another zone', async () => {
  const { scheduler, starts } = start()
  await scheduler.schedule({ jobId: 'job', type: 'bill', cron: '0 * * * *', timezone: PARIS })
  await scheduler.advance('90m')
  await scheduler.update('job', { timezone: NEW_YORK }, wait)
  await scheduler.advance('1h')
  expect(starts).toEqual(['02-15T01:00', '02-15T02:00'])
})
