// The pages about one job: what they say of it, and what their forms do to it.
import { waitForCallback } from '../../../src'
import { callerAt, tokenOf, writeAccess } from '../../support/access'
import { http } from '../../support/deployment'
import { accessibilityFaults } from './browser'
import {
  button,
  confirm,
  deployment,
  dialog,
  fact,
  fill,
  goTo,
  hasStatus,
  heading,
  link,
  page,
  row,
  shows,
  submit,
  useDashboard,
  visit,
} from './session'

useDashboard()

const wait = { wait: true }
const cell = (jobId, name) => row(jobId).locator(`[data-name="${name}"]`)
const hasTime = (time, within) =>
  within
    .locator(`time[datetime="${new Date(time).toISOString()}"]`)
    .first()
    .waitFor()

async function openJob(jobId) {
  await goTo(`job?id=${jobId}`)
  await shows(jobId, page.locator('h1'))
  await fact('Version').waitFor()
}

test('Reschedule changes only what was changed, and takes times with no offset', async () => {
  const server = await deployment.server()
  const { client } = deployment
  await client.scheduleMany([
    { jobId: 'monthly', type: 'bill', every: '1 month', startAt: '2098-03-01 00:00', timezone: 'Europe/Paris' },
    { jobId: 'offset', type: 'bill', every: '1 month', startAt: '2098-03-01T00:00+02:00' },
    { jobId: 'step', type: 'bill', delay: '1h', after: ['first'] },
  ])
  await deployment.seen({ event: 'job.scheduled' }, 3)
  await visit(server, 'job?id=monthly')
  await button('Reschedule').click()
  await fill({ timezone: 'America/New_York' })
  await hasTime('2098-04-01T04:00Z', dialog())
  expect(await page.getByLabel('From').inputValue()).toBe('2098-03-01 00:00:00')
  expect(await accessibilityFaults(page)).toEqual([])
  await submit('Save')
  expect((await client.get('monthly')).nextRunAt).toEqual(new Date('2098-03-01T05:00Z'))

  await openJob('offset')
  await confirm('Reschedule', 'Save', { start_at: '2098-05-01 00:00' })
  expect(await client.get('offset')).toMatchObject({ startZone: '+02:00', nextRunAt: new Date('2098-04-30T22:00Z') })

  const { nextRunAt } = await client.get('step')
  await openJob('step')
  await confirm('Reschedule', 'Save', { alert_after: '2h' })
  expect(await client.get('step')).toMatchObject({ nextRunAt, delay: '1h', alertAfter: '2h', after: ['first'] })
  await shows('2h after its time', fact('Alert'))
  await button('Reschedule').click()
  await page.getByLabel('Pick a date and time').fill('2098-06-01T09:30')
  await hasTime('2098-06-01T00:30Z', dialog())
  await submit('Save')
  expect(await client.get('step')).toMatchObject({ nextRunAt: new Date('2098-06-01T00:30Z'), after: ['first'] })

  await shows('2098-06-01', page.locator('.words'))
  await button('Reschedule').click()
  await page.getByLabel('When').selectOption('cron')
  await fill({ cron: '0 0 1 1 *' })
  await shows('A recurring job cannot wait for first.')
  await button('Save').click()
  await shows('Tick the box', page.getByRole('alert'))
  const refusal = await http(server, 'PATCH', '/jobs/step', { cron: '0 0 1 1 *' })
  expect(refusal.json).toMatchObject({ status: 400, field: 'after' })
  for (const query of ['changes={}', 'job_id=step&changes=[', 'job_id=step&changes={}&cron=x']) {
    expect((await http(server, 'GET', `/next?${query}`)).json).toMatchObject({ code: 'invalid_field' })
  }
  await page.getByLabel('Drop that').check()
  await submit('Save')
  expect(await client.get('step')).toMatchObject({ cron: '0 0 1 1 *', after: null, alertAfter: '2h' })

  await goTo('new')
  await page.getByLabel('When').selectOption('rrule')
  const rule = { rrule: 'FREQ=MONTHLY;BYDAY=-1FR', timezone: 'Europe/Paris' }
  await fill({ type: 'bill', job_id: 'rule', ...rule, start_at: '2098-01-01 09:00', alert_after: '5m' }, page)
  await hasTime('2098-01-31T08:00Z', page)
  await button('Schedule').click()
  await shows(rule.rrule, fact('Repeat rule'))
  expect(await client.get('rule')).toMatchObject({
    ...rule,
    alertAfter: '5m',
    nextRunAt: new Date('2098-01-31T08:00Z'),
  })
})

test('a next time is one at which an attempt starts, and a last outcome is that of the last run', async () => {
  const server = await deployment.server()
  const { client } = deployment
  const office = { timezone: 'UTC', hours: '13:00-17:00' }
  await http(server, 'PUT', '/calendars/days', { timezone: 'UTC', if_closed: 'skip' })
  const worker = await deployment.worker({ tick() {} })
  await client.scheduleMany([
    { jobId: 'ticking', type: 'tick', every: '1s', expireAfter: '1s' },
    { jobId: 'monthly', type: 'bill', every: '1 month', startAt: '2098-03-01 09:00[Europe/Paris]', calendar: 'days' },
    { jobId: 'waits', type: 'bill', runAt: '2098-03-01T09:00Z', calendar: office, spread: '1h' },
    { jobId: 'expires', type: 'bill', runAt: '2098-03-01T09:00Z', calendar: office, expireAfter: '1h' },
  ])
  await deployment.seen({ event: 'run.succeeded' })
  await worker.stop()

  await visit(server, 'recurring')
  await shows('every 1 month (Europe/Paris)', cell('monthly', 'Schedule'))
  await hasTime('2098-03-01T08:00Z', cell('monthly', 'Next attempt'))
  await http(server, 'PUT', '/calendars/days', { timezone: 'UTC', if_closed: 'skip', except: ['2098-03-01'] })
  await openJob('monthly')
  await hasTime('2098-04-01T07:00Z', fact('Next attempt'))
  await hasTime('2098-04-01T07:00Z', page.locator('.coming li').first())
  await shows('will be skipped, since its calendar is closed then')

  await openJob('waits')
  await shows(/2098-03-01 22:\d\d/, fact('Next attempt'))
  await openJob('expires')
  await shows('none: it will expire first', fact('Next attempt'))
  await shows('It will expire before its next attempt can start.')

  await goTo('recurring')
  await shows('expired', cell('ticking', 'Last outcome'))
  expect(await cell('ticking', 'Last outcome').textContent()).not.toContain('succeeded')
  await openJob('ticking')
  await shows('No attempt expired', page.locator('.timeline li').first())
})

test('a long job shows its checkpoint, that it is overdue and who acted, and takes its callback', async () => {
  const accessFile = writeAccess(deployment, {
    dana: { role: 'schedule', types: ['bill.*'] },
    billing: { role: 'schedule', types: ['bill.*'] },
  })
  const server = await deployment.server('server', { access: accessFile })
  await deployment.worker({
    async 'bill.refund'(job) {
      if (job.callback) return job.callback
      await job.checkpoint({ row: 9007199254740993n })
      return waitForCallback('24h')
    },
    'bill.charge': () => Promise.reject(new Error('declined')),
    other() {},
  })
  const asBilling = callerAt(server, 'billing')
  await asBilling('PUT', '/jobs/refund', { type: 'bill.refund', alert_after: '1s' })
  await deployment.client.schedule({ jobId: 'theirs', type: 'other' }, wait)
  await asBilling('PUT', '/jobs/barred', { type: 'bill.refund', after: ['theirs'] })

  await asBilling('PUT', '/jobs/charge', { type: 'bill.charge', max_attempts: 1 })

  await visit(server, 'job?id=refund')
  await page.getByRole('textbox').fill(tokenOf('dana'))
  await button('Sign in').click()
  await shows('"row": 9007199254740993')
  await shows(/It has waited for a callback since .* fails if none has come by .* in (23h|1d)/)
  await shows('It is overdue: it should succeed within 1s of its time, and it waits for a callback.')
  await shows('waits for a callback overdue', page.locator('.timeline'))
  expect(await button('Retry now').count()).toBe(0)
  await button('Show all').click()
  await shows('job.scheduled by billing')
  await shows('run.overdue')
  expect(await accessibilityFaults(page)).toEqual([])
  await confirm('Send callback', 'Send it', { payload: '{"approved":true}' })
  await shows('job.updated by dana')
  await hasStatus('succeeded')
  await shows('"approved": true')

  await openJob('barred')
  await shows('is of a type that the role of whoever sent this job does not cover. No retry can change that.')
  await shows('of a forbidden type', page.locator('.graph'))
  expect((await asBilling('GET', '/next?job_id=theirs&changes={}')).status).toBe(403)

  await openJob('charge')
  await button('Retry', heading()).click()
  await deployment.seen({ jobId: 'charge', event: 'run.failed' }, 2)
  await goTo('dead')
  await shows(/^2$/, cell('declined', 'Attempts'))
  expect(await button('Retry all').isDisabled()).toBe(true)
  await confirm('Dismiss', 'Dismiss it')
  expect((await asBilling('GET', '/dead')).json.runs).toEqual([])
  await goTo('type?id=other')
  await shows('Your role does not show this type.')
})

test('a cancelled step advises a retry only where there is one, and a step that has succeeded keeps its links', async () => {
  const server = await deployment.server()
  const { client } = deployment
  await deployment.worker({ good() {}, bad: () => Promise.reject(new Error('no')) })
  const causes = ['failed', 'dismissed', 'deleted']
  await client.scheduleMany([
    { jobId: 'first', type: 'good' },
    ...causes.map((jobId) => ({ jobId, type: 'bad', maxAttempts: 1, after: ['first'] })),
    { jobId: 'endless', type: 'good', cron: '0 0 1 1 *' },
    { jobId: 'join', type: 'good', after: [...causes, 'endless'] },
    { jobId: 'last', type: 'good', after: ['join'] },
  ])
  await deployment.seen({ event: 'run.failed' }, 3)
  await client.dismiss('dismissed', wait)
  await client.delete('deleted', wait)

  await visit(server, 'job?id=first')
  await hasStatus('succeeded')
  await link('dismissed', page.locator('.graph')).click()
  await link('join', page.locator('.graph')).click()
  await shows('failed has failed. It can be retried.')
  await shows('dismissed has failed. It has no run that can be retried')
  await shows('deleted has failed. It no longer exists')
  await shows('endless recurs, and so has no end to wait for. No retry can change that.')
  expect(await accessibilityFaults(page)).toEqual([])
  await link('last', page.locator('.graph')).click()
  await shows('join was cancelled. That came from a failure further upstream')
  await link('join', page.locator('.causes')).click()
  await shows('endless recurs')
  await confirm('Run anyway', 'Run it anyway', {}, heading())
  await deployment.seen({ jobId: 'last', event: 'run.succeeded' })
})
