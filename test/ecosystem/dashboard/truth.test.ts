// What the dashboard says must be so.
import { http } from '../../support/deployment'
import { until } from '../../support/until'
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

const inTokyo = (time) => new Date(time).toLocaleString('sv', { timeZone: 'Asia/Tokyo' })

test('an attempt has its start, end, duration, worker, log and stack, and a history that is cut says so', async () => {
  const server = await deployment.server()
  await deployment.worker({
    async slow({ log, signal }) {
      log('calling the bank')
      await new Promise((resolve) => signal.addEventListener('abort', resolve))
    },
    broken: () => Promise.reject(new Error('no such account')),
  })
  await deployment.client.scheduleMany([
    { jobId: 'slow', type: 'slow', timeout: '2s', maxAttempts: 1 },
    { jobId: 'often', type: 'broken', maxAttempts: 21, backoff: { delays: ['1ms'] } },
  ])
  await deployment.seen({ event: 'run.failed' }, 2)
  const [{ startedAt, finishedAt, owner }] = (await deployment.client.get('slow')).history
  await visit(server, 'job?id=slow')
  await shows(inTokyo(startedAt), fact('Started'))
  await shows(inTokyo(finishedAt), fact('Ended'))
  await shows(/^\d+(\.\d)?s$/, fact('Took'))
  await shows(owner, fact('Worker'))
  await shows('calling the bank')

  await goTo('job?id=often')
  await shows('These are the latest 20 attempts.')
  await page.getByText('Stack').first().click()
  await shows('truth.test.ts')
})

test('a cancelled job has no coming times, and its schedule can be restored', async () => {
  const server = await deployment.server()
  const { client } = deployment
  await client.scheduleMany([
    { jobId: 'daily', type: 'mail', cron: '0 9 * * *', timezone: 'Europe/Paris', rawPayload: '1.10' },
    { jobId: 'once', type: 'mail', delay: '1h' },
  ])
  await client.operations.bulk('cancel', { type: 'mail' })
  await visit(server, 'job?id=once')
  await shows('Once, was to run at')
  expect(await page.getByText(/\bin \d+[mh]/).count()).toBe(0)

  await goTo('job?id=daily')
  await shows('At 09:00 (Europe/Paris)')
  expect([await page.locator('.coming li').count(), await button('Retry').count()]).toEqual([0, 0])
  await confirm('Restore schedule', 'Restore it')
  await page.locator('.coming li').nth(4).waitFor()
  expect(await client.get('daily')).toMatchObject({ status: 'PENDING', timezone: 'Europe/Paris', rawPayload: '1.10' })
})

test('the time that is previewed is the time that is saved', async () => {
  const server = await deployment.server()
  const { client } = deployment
  async function savesWhatItShows(label, jobIdOf, words) {
    await shows(words, page.locator('form .words'))
    const previewed = await page.locator('form .coming time').first().getAttribute('datetime')
    await button(label).click()
    await page.locator('form').waitFor({ state: 'detached' })
    expect((await client.get(jobIdOf())).nextRunAt).toEqual(new Date(previewed))
  }

  await client.schedule({ jobId: 'a', type: 'mail', every: '1h', startAt: Date.now() - 1000 }, { wait: true })
  await client.schedule({ jobId: 'b', type: 'mail', every: '1h' }, { wait: true })
  await client.schedule({ jobId: 'c', type: 'mail', cron: '0 9 * * *', timezone: 'Europe/Paris' }, { wait: true })
  await client.schedule({ jobId: 'd', type: 'mail', runAt: '2098-01-03 09:00', timezone: 'Asia/Tokyo' }, { wait: true })
  const bounded = { cron: '0 9 * * *', timezone: 'Europe/Paris', startAt: '2098-01-01 00:00' }
  await client.schedule({ jobId: 'e', type: 'mail', ...bounded }, { wait: true })
  await visit(server)
  for (const [jobId, fields, words] of [
    ['a', { every: '7h' }, '7h'],
    ['b', { every: '5h' }, '5h'],
    ['b', { start_at: '2098-03-04 05:06Z', every: '9h' }, '9h'],
    ['c', { timezone: '' }, 'UTC'],
  ]) {
    await goTo(`job?id=${jobId}`)
    await page.reload()
    await button('Reschedule').click()
    await fill(fields)
    await savesWhatItShows('Save', () => jobId, words)
  }

  async function reschedule(jobId) {
    await goTo(`job?id=${jobId}`)
    await page.reload()
    await button('Reschedule').click()
  }
  const previews = (time) => dialog().locator(`.coming time[datetime="${time}:00.000Z"]`).waitFor()
  await reschedule('d')
  await fill({ run_at: '2098-01-05 23:00' })
  await previews('2098-01-05T14:00')
  await fill({ timezone: 'Europe/Paris' })
  await previews('2098-01-05T22:00')
  await fill({ timezone: '' })
  await shows('While it is empty, Time is in Asia/Tokyo')
  await previews('2098-01-05T14:00')
  await fill({ spread: '2h', expire_after: '1h' })
  await shows('Expire after: is shorter than spread', dialog().locator('.preview'))
  await fill({ spread: '', expire_after: '' })
  await page.getByLabel('When').selectOption('cron')
  await shows('While it is empty, the schedule, From and Until are in UTC.')
  await fill({ cron: '0 * * * *', start_at: '2098-02-01 09:00' })
  await previews('2098-02-01T09:00')
  await fill({ timezone: 'Europe/Paris' })
  await previews('2098-02-01T08:00')
  await submit('Save')
  expect((await client.get('d')).nextRunAt).toEqual(new Date('2098-02-01T08:00Z'))

  // The server moves no start of a fixed interval to another zone, so the form must.
  await reschedule('e')
  await page.getByLabel('When').selectOption('every')
  await fill({ every: '5h', timezone: 'America/New_York' })
  await previews('2098-01-01T05:00')
  expect(await page.getByLabel('From').inputValue()).toBe('2098-01-01 00:00:00')
  await submit('Save')
  expect((await client.get('e')).nextRunAt).toEqual(new Date('2098-01-01T05:00Z'))

  await goTo('new')
  await page.getByLabel('When').selectOption('cron')
  await fill({ type: 'mail', cron: 'H H * * *' }, page)
  await savesWhatItShows('Schedule', () => page.url().split('=').at(-1), 'At ')
})

test('a redrive says what it will retry, leaves out what is superseded, and does not claim that runs have run', async () => {
  const server = await deployment.server()
  const { client } = deployment
  await deployment.worker({ pay: ({ payload }) => (payload ? Promise.reject(new Error(payload)) : 'paid') })
  const fail = async (jobIds, total) => {
    const payloadOf = (jobId) => `upstream timed out after ${jobId.length * 111} ms for "${jobId}"`
    await client.scheduleMany(
      jobIds.map((jobId) => ({ jobId, type: 'pay', payload: payloadOf(jobId), maxAttempts: 1 })),
    )
    await deployment.seen({ event: 'run.failed' }, total)
  }
  await fail(['a', 'bb', 'fixed'], 3)
  await client.schedule({ jobId: 'fixed', type: 'pay' })
  await deployment.seen({ event: 'run.succeeded' })

  await visit(server, 'dead')
  await shows('superseded', row('fixed'))
  const group = 'upstream timed out after … ms for "…"'
  await link(group).click()
  await page.getByRole('searchbox').fill(' timed ')
  await page.keyboard.press('Enter')
  await page.waitForURL(/error=timed(&|$)/)
  await shows(`Only errors like: ${group}`)

  await button('Retry all').click()
  await shows('Retry 2 runs?')
  expect([await fact('Type').textContent(), await fact('Error').textContent()]).toEqual(['pay', group])
  await shows('Also retry 1 run of jobs that have since succeeded')
  await fail(['later'], 4)
  await fill({ spread: '10h' })
  await submit('Retry')
  await shows('2 runs reopened. Their attempts start over 10h')
  const left = (await http(server, 'GET', '/dead')).json.runs.map(({ job_id, superseded }) => [job_id, superseded])
  expect(left).toEqual([
    ['fixed', true],
    ['later', false],
  ])
  expect((await client.get('fixed')).status).toBe('SUCCEEDED')

  await confirm('Dismiss', 'Dismiss it', {}, row('fixed'))
  await row('fixed').waitFor({ state: 'detached' })
})

test('the overview keeps a failing type in sight, counts its dead letters, and folds like warnings', async () => {
  const server = await deployment.server()
  const { client } = deployment
  await deployment.worker({ zebra: () => Promise.reject(new Error('no')) })
  await client.schedule({ jobId: 'tick', type: 'zebra', every: '1s', maxAttempts: 1, maxRuns: 2 })
  await client.scheduleMany(Array.from({ length: 18 }, (_, index) => ({ type: `idle-${index}`, delay: '1h' })))
  await deployment.seen({ event: 'run.failed' }, 2)
  await visit(server)
  await shows(/^2$/, row('zebra').locator('[data-name="Dead letters"]'))
  await shows('3 more types')
  await shows('17 more like this')
  expect((await page.locator('.tiles').boundingBox()).y).toBeLessThan(page.viewportSize().height / 1.5)

  await goTo('job?id=tick')
  await hasStatus(/failed|succeeded/)
  await until(async () => (await page.getByRole('row').count()) === 3)
  expect(await button('Retry', heading()).count()).toBe(0)
})

test('no Retry is offered for a run that has expired', async () => {
  const server = await deployment.server()
  await deployment.worker({ pay: () => Promise.reject(new Error('no')) })
  await deployment.client.schedule({ jobId: 'a', type: 'pay', maxAttempts: 1, runAt: Date.now() - 5000 })
  await deployment.seen({ event: 'run.failed' })
  await deployment.client.schedule({ jobId: 'a', type: 'pay', delay: '1h', expireAfter: '1s' }, { wait: true })
  await visit(server, 'dead')
  await shows('expired', row('Dismiss'))
  expect(await button('Retry').count()).toBe(0)
})

test('a search that runs out of time says so, and can go on', async () => {
  const server = await deployment.server()
  await deployment.client.schedule({ jobId: 'z', type: 'mail', delay: '1h' }, { wait: true })
  await visit(server)
  // A server that has looked through a slice of many jobs answers with none of them, and a cursor.
  const cursor = Buffer.from('a').toString('base64url')
  await page.route('**/jobs?*', (route) => route.fulfill({ json: { jobs: [], cursor } }))
  await goTo('jobs?type=mail')
  await shows('The search stopped before it had looked at everything.')
  await page.unrouteAll({ behavior: 'wait' })
  await link('Keep looking').click()
  await link('z').waitFor()
  expect(await dialog().count()).toBe(0)
})
