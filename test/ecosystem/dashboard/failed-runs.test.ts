// The dead letters page acts on the runs that it has shown, and on no others.
import { CliProcess } from '../../support/cli-process'
import { Deployment, http } from '../../support/deployment'
import { until } from '../../support/until'
import { launchBrowser, openPage } from './browser'

let browser, deployment, client, servers, page

beforeAll(async () => {
  browser = await launchBrowser()
  deployment = new Deployment()
  client = deployment.client
  servers = [await deployment.server('first'), await deployment.server('second')]
  const fail = ({ payload }) => payload && Promise.reject(new Error(payload))
  await deployment.worker({ grouped: fail, anew: fail, mixed: fail })
})
afterEach(async () => {
  await page.close()
  expect(page.faults).toEqual([])
})
afterAll(() => Promise.all([browser.close(), deployment.close()]))

const visit = async (place) => (page = await openPage(browser, `${servers[0].url}/#/${place}`))
const button = (name, within = page) => within.getByRole('button', { name, exact: true })
const row = (text) => page.getByRole('row').filter({ hasText: text })
const dialog = () => page.getByRole('dialog')
const shows = (text, within = page) => within.getByText(text).first().waitFor()

const failedRuns = async (type) => (await http(servers[0], 'GET', `/dead?type=${type}&limit=1000`)).json.runs
const failedAttempts = async (type) =>
  Object.fromEntries((await failedRuns(type)).map(({ job_id, attempts }) => [job_id, attempts]))

async function fail(type, errorsById, options) {
  const jobs = Object.entries(errorsById).map(([jobId, payload]) => ({
    jobId,
    type,
    payload,
    maxAttempts: 1,
    ...options,
  }))
  await client.scheduleMany(jobs)
  await until(async () => {
    const attempts = await failedAttempts(type)
    return jobs.every(({ jobId }) => attempts[jobId])
  })
}

test('"Retry these" covers the runs that its group counted, and neither another cause nor a later failure', async () => {
  const tenants = ['acme', 'birch', 'cobalt', 'delta', 'ember', 'fjord']
  await fail('grouped', {
    ...Object.fromEntries(tenants.map((tenant) => [tenant, `${tenant} not found`])),
    ...Object.fromEntries(Array.from({ length: 9 }, (_, index) => [`config-${index}`, 'config not found'])),
    python: 'Traceback (most recent call last):\n  File "a.py", line 1, in a\n    pay()\nKeyError: \'currency\'',
  })
  const pattern = '‹…› not found ≠ config not found'
  const cli = (...flags) => new CliProcess(['dead', '--type', 'grouped', '--url', servers[1].url, ...flags]).outcome()
  expect(await Promise.all([cli('--groups'), cli('--pattern', pattern, '--dry-run')])).toMatchObject([
    {
      stdout: expect.stringMatching(
        new RegExp(`\n9 .* config not found\n6 .* ${pattern}\n1 .* KeyError: 'currency'\n`),
      ),
    },
    { stdout: '6 runs would be retried.\n' },
  ])

  const shown = (await http(servers[1], 'GET', '/dead/groups?type=grouped')).json
  await visit('dead?type=grouped')
  await shows('except: config not found')
  // The page has not refreshed when the next failure comes.
  await page.route('**/dead/groups?type=grouped', (route) => route.fulfill({ json: shown }))
  await fail('grouped', { later: 'grove not found' })
  await button('Retry these', row('except:')).click()
  await shows('Retry 6 runs?')
  await button('Retry', dialog()).click()
  await shows('6 runs reopened.')
  const retried = async () => (await failedRuns('grouped')).flatMap((run) => (run.attempts > 1 ? run.job_id : []))
  await until(async () => (await retried()).length >= 6)
  expect(await retried()).toEqual(tenants)
})

test('Dismiss, Retry and a redrive leave a run alone that has failed anew since it was shown', async () => {
  await fail('anew', { again: 'the bank is closed' })
  async function failAnew(attempts) {
    await client.operations.redrive({ type: 'anew' })
    await until(async () => (await failedAttempts('anew')).again === attempts)
  }
  async function refuses(label, reason, attempts) {
    await button(label, dialog()).click()
    await shows(reason)
    expect(await failedAttempts('anew')).toEqual({ again: attempts })
  }

  await visit('dead?type=anew')
  await button('Dismiss').click()
  await failAnew(2)
  await refuses('Dismiss it', 'so nothing was done', 2)
  await button('Close', dialog()).click()

  await button('Retry all').click()
  await shows('Retry 1 run?')
  await failAnew(3)
  await refuses('Retry', 'so nothing was done', 3)
  await button('Close', dialog()).click()

  const shown = (await http(servers[0], 'GET', '/dead?type=anew')).json
  await page.route('**/dead?*', (route) => route.fulfill({ json: shown }))
  await failAnew(4)
  await button('Retry').click()
  await shows('Retry: Someone has changed the job')
  expect(await failedAttempts('anew')).toEqual({ again: 4 })

  await page.unrouteAll({ behavior: 'wait' })
  await page.reload()
  await button('Dismiss').click()
  await button('Dismiss it', dialog()).click()
  await shows('No failed run matches.')
})

test('a redrive counts no expired run, and its title and errors follow the choice', async () => {
  await fail('mixed', { wanted: 'the bank is closed', fixed: 'no address', mended: 'no address' })
  await fail('mixed', { stale: 'too late' }, { runAt: Date.now() - 5000 })
  await client.schedule({ jobId: 'stale', type: 'mixed', delay: '1h', expireAfter: '1s' }, { wait: true })
  await client.scheduleMany(['fixed', 'mended'].map((jobId) => ({ jobId, type: 'mixed' })))
  await until(async () => (await failedRuns('mixed')).filter(({ superseded }) => superseded).length === 2)
  expect(await client.operations.redrive({ type: 'mixed' }, { dryRun: true })).toMatchObject({ matched: 1 })

  await visit('dead?type=mixed')
  await button('Retry these', row('too late')).click()
  await shows('All of these runs have expired')
  await button('Retry all').click()
  await shows('Retry 1 run?')
  await shows('This leaves out 1 expired run')
  await shows(/^the bank is closed$/, dialog())
  await page.getByLabel('Also retry 2 runs').check()
  await shows('Retry 3 runs?')
  await shows('2 kinds, the most common being: no address')
  await button('Retry', dialog()).click()
  await shows('3 runs reopened.')
  expect(await page.getByText('could not be reopened').count()).toBe(0)
})

test('of like warnings, the largest is the one that is not folded away', async () => {
  await client.scheduleMany(['a-few', ...Array(20).fill('z-many')].map((type) => ({ type, delay: '1h' })))
  await visit('')
  const outage = page.locator('.findings li').filter({ hasText: 'No worker runs' })
  await shows('1 more like this', outage)
  await shows('No worker runs the type z-many, which has 20 runs pending.', outage)
  expect(await outage.getByText('No worker runs the type a-few').isVisible()).toBe(false)
})
