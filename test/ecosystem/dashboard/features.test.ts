import {
  button,
  confirm,
  deployment,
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

test('a worker over HTTP is shown by its name', async () => {
  const server = await deployment.server()
  await deployment.worker({ hook() {} }, { brokers: undefined, url: server.url, name: '<b>billing-1' })
  await deployment.client.schedule({ type: 'hook' })
  await visit(server, 'types')
  await shows('over HTTP: <b>billing-1', row('hook'))
})

test('a type is paced, its keys are controlled, and a job says which key it waits for', async () => {
  const server = await deployment.server()
  const { client } = deployment
  await visit(server, 'type?id=hook')
  await confirm('Settings', 'Save', { key_concurrency: '1', ordered: 'strict' })
  await shows('paced, each key: strictly ordered, 1 at once')
  await client.operations.setKey('hook', 'acme', { paused: true })
  await confirm('Limits', 'Set limits', { weight: '3' }, row('acme'))
  await shows('weight 3', row('acme'))

  await goTo('new')
  await fill({ type: 'hook', job_id: '{acme}1', priority: 'high', delays: '1d, 3d', expire_after: '2d' }, page)
  await button('Schedule').click()
  await shows('It waits because its key acme is paused.')
  await shows('1d, then 3d', fact('Backoff'))
  await shows('acme', fact('Key'))
  await shows('high', fact('Priority'))
  await link('acme', page.locator('.notice')).click()
  await deployment.worker({ hook() {} })
  await button('Resume', row('acme')).click()
  await deployment.seen({ jobId: '{acme}1', event: 'run.succeeded' })
})

test('dependencies are followed by clicking, a parent shows its progress, and a retry brings a job back', async () => {
  const server = await deployment.server()
  await deployment.worker({
    step: ({ jobId, attempt }) => (jobId === 'extract' && attempt === 1 ? Promise.reject(new Error('no')) : null),
  })
  await deployment.client.scheduleMany([
    { jobId: 'extract', type: 'step', maxAttempts: 1 },
    { jobId: 'part', type: 'step', parent: 'report' },
    { jobId: 'report', type: 'step', children: 3, ifFailed: 'run' },
  ])
  await visit(server, 'new')
  await page.getByText('Wait for other jobs').click()
  await fill({ type: 'step', job_id: 'merge', after: 'extract, part', parent: 'report' }, page)
  await button('Schedule').click()
  await shows('extract has failed. Retrying that brings this job back.')
  expect(await button('Retry').count()).toBe(0)
  await link('extract', page.locator('.graph')).click()
  await hasStatus('failed')
  await button('Retry', heading()).click()
  await deployment.seen({ jobId: 'merge', event: 'run.succeeded' })
  await hasStatus('succeeded')
  await link('Look for jobs that come after it').click()
  await link('merge').click()
  await link('report').click()
  await shows('It has waited for its children since')
  await link('2 of 3 children have ended').click()
  await link('part').waitFor()
  expect(await page.locator('tbody a').allTextContents()).toEqual(['merge', 'part'])
})

test('a job says that it waits for its own command, which was refused', async () => {
  const server = await deployment.server()
  const { client } = deployment
  await deployment.worker({ step() {} })
  const last = { jobId: 'last', type: 'step', after: ['first'] }
  await client.schedule(last, { wait: true })
  await client.batch([
    { jobId: 'first', type: 'step' },
    { ...last, payload: 2, ifVersion: 7 },
  ])
  await visit(server, 'jobs')
  await link('last').click()
  await shows('it has waited for its own command')
})

test('calendars are made, edited and deleted, recurring jobs are listed, and a filtered list is changed at once', async () => {
  const server = await deployment.server()
  const { client } = deployment
  await visit(server, 'calendars')
  await confirm('New calendar', 'Save', { name: 'office', except: '2020-01-01..2029-12-31' })
  await deployment.worker({ mail() {} })
  await client.scheduleMany([
    { jobId: 'held', type: 'mail', calendar: 'office' },
    { jobId: 'tick', type: 'mail', every: '1d', startAt: Date.now() + 500 },
    ...['x-1', 'x-2'].map((jobId) => ({ jobId, type: 'mail', delay: '1h' })),
  ])
  await goTo('job?id=held')
  await shows(/It waits for the calendar office, and starts at Tue 2030-01-01/)
  await link('the calendar office').click()
  await confirm('Edit', 'Save', { except: '' })
  await deployment.seen({ jobId: 'held', event: 'run.succeeded' })
  await confirm('Delete', 'Delete it')
  await shows('There are no named calendars.')

  await link('Recurring').click()
  await shows('succeeded', row('tick').locator('[data-name="Last outcome"]'))
  await shows(/in (23h|1d)/, row('tick').locator('[data-name="Next attempt"]'))
  expect(await page.locator('tbody tr').count()).toBe(1)

  await goTo('jobs?prefix=x-')
  await button('Cancel all').click()
  await shows('Cancel 2 jobs?')
  await submit('Cancel them')
  await shows('2 jobs cancelled.')
  expect((await client.get('tick')).status).toBe('PENDING')
})
