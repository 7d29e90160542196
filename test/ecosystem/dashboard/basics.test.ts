import { once } from 'node:events'
import { createServer } from 'node:http'
import { http } from '../../support/deployment'
import { until } from '../../support/until'
import { accessibilityFaults } from './browser'
import {
  button,
  confirm,
  deployment,
  hasStatus,
  heading,
  link,
  open,
  page,
  row,
  shows,
  useDashboard,
  visit,
} from './session'

const MARKUP = '<img src=x onerror=alert(1)>"\'&/#?%'

useDashboard()

test('a job is made with the keyboard alone, and then paused, rescheduled, run and cancelled', async () => {
  await visit(await deployment.server())
  await shows('There are no jobs yet.')
  await link('Schedule the first.').press('Enter')
  await page.getByLabel('Payload').waitFor()
  const payload = '{"big":9007199254740993,"price":1.10}'
  for (const text of ['mail', 'weekly', payload, 'By', '61 9 * * MON']) {
    await page.keyboard.press('Tab')
    await page.keyboard.type(text)
  }
  await page.keyboard.press('Enter')
  await shows(/^Cron[ \w]*: /, page.getByRole('alert'))
  await page.keyboard.press('ControlOrMeta+A')
  await page.keyboard.type('30 9 * * MON')
  await shows('At 09:30, only on Monday (Asia/Tokyo)')
  await page.keyboard.press('Enter')

  await shows('"big": 9007199254740993,\n  "price": 1.10')
  await shows(/Mon \S+ 09:30:00 Asia\/Tokyo/, page.locator('.coming'))
  await button('Time: local').click()
  await shows('00:30:00', page.locator('.coming'))
  expect(await deployment.client.get('weekly')).toMatchObject({ rawPayload: payload, timezone: 'Asia/Tokyo' })

  await button('Pause').click()
  await hasStatus('paused')
  await button('Resume').click()
  await hasStatus('pending')
  await confirm('Reschedule', 'Save', { cron: '0 0 1 1 *' })
  await shows('only in January')
  await confirm('Run now', 'Run it')
  await shows('waits for a worker of the type mail')
  await deployment.worker({ mail: ({ progress, signal }) => (progress(40), once(signal, 'abort')) })
  await shows('Progress: 40')
  await confirm('Cancel', 'Cancel the job')
  await hasStatus('cancelled')
})

test('jobs are searched, filtered and paged, and a link to any of that can be shared', async () => {
  const server = await deployment.server()
  const numbered = Array.from({ length: 120 }, (_, index) => `n-${String(index).padStart(3, '0')}`)
  await deployment.client.scheduleMany(
    [...numbered, '..'].map((jobId, index) => ({ jobId, type: index % 2 ? 'odd' : 'even', delay: '1h' })),
  )
  await deployment.client.cancel('n-101', { wait: true })
  const lists = (ids) => until(async () => String(await page.locator('tbody a').allTextContents()) === String(ids))
  await visit(server, 'jobs')
  await page.getByRole('searchbox').fill(' n- ')
  await page.keyboard.press('Enter')
  await lists(numbered.slice(0, 50))
  expect(await page.evaluate('document.activeElement.name')).toBe('prefix')
  await link('Next page').click()
  await lists(numbered.slice(50, 100))
  await page.reload()
  await lists(numbered.slice(50, 100))
  await link('Next page').click()
  await lists(numbered.slice(100))
  await link('Previous').click()
  await lists(numbered.slice(50, 100))
  await link('Previous').click()
  await lists(numbered.slice(0, 50))
  await page.getByLabel('status').selectOption('cancelled')
  await lists(['n-101'])
  await page.getByLabel('type', { exact: true }).selectOption('even')
  await shows('No job matches.')

  await page.goto(`${server.url}/#/job?id=..`)
  await button('Pause').click()
  await hasStatus('paused')
  await page.goto(`${server.url}/#/job?id=nothing`)
  await shows('There is no job with this id.')
})

test('failures are shown as text, grouped, and retried a group or a run at a time', async () => {
  const server = await deployment.server()
  await deployment.worker({
    pay: ({ payload, attempt }) => (attempt === 1 ? Promise.reject(new Error(payload)) : MARKUP),
  })
  const jobs = [1001, 1002, 1003].map((order) => ({ payload: `order ${order} is unpaid` }))
  await deployment.client.scheduleMany(
    [...jobs, { jobId: MARKUP, payload: MARKUP }].map((job) => ({ ...job, type: 'pay', maxAttempts: 1 })),
  )
  await deployment.seen({ event: 'run.failed' }, 4)
  await visit(server, 'dead')
  await confirm('Retry these', 'Retry', {}, row('order … is unpaid'))
  await shows('3 runs reopened.')
  await row('is unpaid').first().waitFor({ state: 'detached' })

  await page.locator('a.id').click()
  await shows(MARKUP, page.getByRole('heading'))
  await shows(MARKUP, page.locator('.timeline'))
  await button('Retry', heading()).click()
  await hasStatus('succeeded')
  expect(await page.locator('.timeline strong').allTextContents()).toEqual(['Attempt 2', 'Attempt 1'])
  expect(await page.locator('main img').count()).toBe(0)
  await link('Dead letters').click()
  await shows('No run has failed for good.')
})

test('the overview says what is late and why, and a type is paused, limited and resumed', async () => {
  const server = await deployment.server()
  await deployment.client.schedule({ type: 'mail' })
  await visit(server)
  await shows('No worker runs the type mail, which has 1 run queued.')
  await link('Types').click()
  await button('Pause', row('mail')).click()
  await confirm('Limits', 'Set limits', { rate: '5/s', concurrency: '2' })
  await shows('5/s, 2 at once')
  await deployment.worker({ mail() {} })
  await shows('1 on 127.0.0.1')
  await link('Overview').click()
  await button('Resume').click()
  await page.getByRole('img', { name: /Attempts that ended. At most/ }).waitFor()

  const second = await deployment.server('second')
  await link('Cluster').first().click()
  await shows('warm', row(new URL(second.url).host))
})

test('every page passes axe and fits, light on a desk and dark on a phone', async () => {
  const server = await deployment.server()
  const [jobId, type] = ['x'.repeat(255), 'y'.repeat(100)]
  await deployment.worker({ [type]: () => Promise.reject(new Error('z'.repeat(2000))) })
  await deployment.client.scheduleMany([
    { jobId, type, maxAttempts: 1, payload: 'p'.repeat(5000) },
    { type, every: '1h', calendar: { timezone: 'UTC', hours: '09:00-17:00' } },
    { jobId: 'parent', type, after: [jobId], children: 2, ifFailed: 'run' },
  ])
  await deployment.client.operations.setCalendar('office', { days: 'MON-FRI' })
  await deployment.client.operations.setType(type, { paced: true })
  await deployment.client.operations.setKey(type, 'k'.repeat(60), { paused: true })
  await http(server, 'POST', '/batch', [{ op: 'pause', job_id: 'm'.repeat(255) }])
  await deployment.seen({ event: 'run.failed' })
  await http(server, 'PATCH', '/namespace', { paused: true })
  await visit(server)
  const backgrounds = new Set()
  for (const [width, colorScheme] of [
    [1280, 'light'],
    [360, 'dark'],
  ]) {
    await page.setViewportSize({ width, height: 800 })
    await page.emulateMedia({ colorScheme })
    for (const place of [
      '',
      'jobs',
      `job?id=${jobId}`,
      'job?id=parent',
      'recurring',
      'new',
      'dead',
      'types',
      `type?id=${type}`,
      'calendars',
      'cluster',
      'refused',
      'audit',
      'account',
    ]) {
      await page.goto(`${server.url}/?${place}#/${place}`)
      await page.locator('main .card').first().waitFor()
      await page
        .getByText(/^(Loading|checking)…$/)
        .first()
        .waitFor({ state: 'detached' })
      const overflow = await page.evaluate('document.documentElement.scrollWidth - innerWidth')
      expect([width, place, overflow, await accessibilityFaults(page)]).toEqual([width, place, 0, []])
    }
    const edges = await page
      .locator('.top nav a')
      .evaluateAll((tabs) => tabs.map((tab) => tab.getBoundingClientRect().right))
    expect([edges.length, Math.max(...edges) < width]).toEqual([9, true])
    backgrounds.add(await page.evaluate('getComputedStyle(document.body).backgroundColor'))
  }
  await button('Theme: auto').click()
  backgrounds.add(await page.evaluate('getComputedStyle(document.body).backgroundColor'))
  expect([...backgrounds]).toEqual(['rgb(246, 247, 249)', 'rgb(14, 16, 21)'])
})

test('it says when the server has gone, and comes back with it', async () => {
  const server = await deployment.server()
  await deployment.client.schedule({ jobId: 'kept', type: 'mail', delay: '1h' })
  await visit(server, 'jobs')
  await link('kept').waitFor()
  await server.stop()
  await shows('Disconnected since')
  await page.locator('.stale').getByText('kept').waitFor()
  await deployment.server('server', { port: Number(new URL(server.url).port) })
  await page.locator('.stale, .banner').first().waitFor({ state: 'detached' })
})

test('it asks for a token, and offers no change to one that may only read', async () => {
  const server = await deployment.server('server', { token: ['full'], readToken: ['read'] })
  await deployment.client.schedule({ jobId: 'a', type: 'mail', delay: '1h' })
  await visit(server, 'job?id=a')
  const signIn = (token) =>
    page
      .getByRole('textbox')
      .fill(token)
      .then(() => button('Sign in').click())
  await shows('This server needs a token.')
  expect(await page.evaluate('document.activeElement.name')).toBe('token')
  await signIn('wrong')
  await shows("the token is not one of this server's")
  await signIn('read')
  await shows('read only')
  expect(await button('Pause').isDisabled()).toBe(true)
  await button('Sign out').click()
  await shows('You have signed out.')
  await signIn('full')
  await button('Pause').click()
  await hasStatus('paused')
})

test('another site’s page cannot make a job on a server that has no token', async () => {
  const server = await deployment.server()
  const site = createServer((_, response) => response.end('another site'))
    .listen(0, '127.0.0.1')
    .unref()
  await once(site, 'listening')
  await open(`http://localhost:${site.address().port}/`)
  const answered = page.waitForResponse(`${server.url}/jobs`)
  await page.evaluate(
    (url) => fetch(url, { method: 'POST', mode: 'no-cors', body: '{"type":"mail"}' }).then(() => {}),
    `${server.url}/jobs`,
  )
  expect([(await answered).status(), page.faults.splice(0)]).toEqual([403, [`${server.url}/jobs`]])
  expect((await http(server, 'GET', '/jobs')).json.jobs).toEqual([])
  site.close()
})
