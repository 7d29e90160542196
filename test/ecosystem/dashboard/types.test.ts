import { until } from '../../support/until'
import { cliFor } from '../../support/cli-process'
import { accessibilityFaults } from './browser'
import {
  button,
  confirm,
  deployment,
  dialog,
  fact,
  fill,
  goTo,
  heading,
  link,
  page,
  row,
  shows,
  submit,
  useSharedDashboard,
  visit,
} from './session'

let server
useSharedDashboard(async () => void (server = await deployment.server()))

const range = (count, itemOf) => Array.from({ length: count }, (_, index) => itemOf(index))
const cell = (text, name) => row(text).locator(`[data-name="${name}"]`)
const keysShown = () => page.locator('.keys tbody [data-name="Key"]').allTextContents()

async function expectKeys(expected) {
  await until(async () => String(await keysShown()) === String(expected)).catch(() => undefined)
  expect(await keysShown()).toEqual(expected)
}

test('a new calendar does not replace one that a colleague has just created', async () => {
  const { operations } = deployment.client
  await visit(server, 'calendars')
  await button('New calendar').click()
  await fill({ name: 'shop', except: '2031-12-25' })
  await page.route('**/calendars/shop', async (route) => {
    await operations.setCalendar('shop', { except: ['2031-01-01'] })
    await route.continue()
  })
  await button('Save', dialog()).click()
  await shows('a different calendar "shop" already', dialog())
  expect((await operations.calendar('shop')).except).toEqual(['2031-01-01'])
  await operations.deleteCalendar('shop')
})

test("two people who edit a calendar's dates keep both changes, and one in use says why it stays", async () => {
  const { client } = deployment
  await client.operations.setCalendar('office', { except: ['2031-08-01..2031-08-15', '2031-12-25'] })
  await client.batch(
    ['office', undefined].map((calendar) => ({ jobId: `in-${calendar}`, type: 'mail', delay: '1h', calendar })),
  )
  await visit(server, 'calendars')
  await button('Edit').click()
  await fill({ except: '2031-08-01..2031-08-20, 2031-13-01' })
  await client.operations.changeCalendar('office', {
    days: 'MON-FRI',
    addExcept: ['2031-05-01'],
    removeExcept: ['2031-08-01'],
  })
  await button('Save', dialog()).click()
  await shows('"2031-13-01" is a date that does not exist', dialog())
  await fill({ except: '2031-08-01..2031-08-20' })
  await submit('Save')
  expect(await client.operations.calendar('office')).toMatchObject({
    days: 'MON-FRI',
    except: ['2031-05-01', '2031-08-02..2031-08-20'],
  })

  await button('Delete').click()
  await shows('It cannot be deleted while it is named by 1 unfinished job.', dialog())
  expect(await accessibilityFaults(page)).toEqual([])
  await link('1 unfinished job').click()
  await link('in-office').waitFor()
  expect(await page.locator('tbody tr').count()).toBe(1)
})

test('a type shows its backlog, its overdue jobs, and the pause of the namespace', async () => {
  const { client } = deployment
  await client.batch([
    ...range(300, (index) => ({ type: 'report', key: `k${index % 3}` })),
    { jobId: '{k0}late', type: 'report', alertAfter: '1s' },
  ])
  await deployment.seen({ jobId: '{k0}late', event: 'run.overdue' })
  await visit(server)
  await shows('1 overdue job', cell('report', 'State'))
  await shows('301', fact('Due, not started'))
  await shows('1', fact('Overdue jobs'))
  // With no worker, only a few of a paced type's runs are queued.
  await shows(/^(2[5-9]\d|300)$/, cell('report', 'Waiting'))
  expect(await accessibilityFaults(page)).toEqual([])

  const finding = page.locator('.finding', { hasText: 'is overdue' })
  const { scheduledTime } = (await client.get('{k0}late')).overdue
  await shows(`Its run of ${scheduledTime.toLocaleString('sv-SE', { timeZone: 'Asia/Tokyo' })} waits`, finding)
  await link('Overdue jobs', finding).click()
  await shows('Only jobs that are overdue.')

  await client.operations.setNamespace({ paused: true })
  await client.schedule({ jobId: 'nightly', type: 'report', every: '1d' })
  await goTo('recurring')
  await shows('none while the namespace is paused', row('nightly'))
  await client.schedule({ jobId: 'held', type: 'report', alertAfter: '1s' }, { wait: true })
  await goTo('job?id=held')
  await shows('No attempt starts until the namespace is resumed. The job itself is not paused.')
  await client.operations.setType('report', { paused: true })
  await shows('none while its type is paused', fact('Next attempt'))
  await shows('and it waits, since its type is paused.')
  expect(await cliFor(deployment, server)(['get', 'held']).output()).toMatch(
    /Waits for +the end of a pause: its type is paused/,
  )
  await client.delete('held', { wait: true })
  await client.operations.setType('report', { paused: false })
  await goTo('types')
  await shows('namespace paused', cell('mail', 'State'))
  await client.operations.setNamespace({ paused: false })
  await link('report').click()
  await link('1 overdue job', heading()).click()
  await link('{k0}late').waitFor()
  expect(await page.locator('tbody tr').count()).toBe(1)
})

test('a flood comes first, and paused and blocked keys are reached behind many busy ones', async () => {
  const { client } = deployment
  await client.operations.setType('hook', { perKey: { ordered: 'strict' } })
  await deployment.worker({ hook: () => Promise.reject(new Error('no')) })
  await client.schedule({ jobId: '{z-blocked}1', type: 'hook', maxAttempts: 1 })
  await deployment.seen({ jobId: '{z-blocked}1', event: 'run.failed' })
  await visit(server, 'types')
  await shows('1 blocked key', cell('hook', 'State'))
  expect(await cell('hook', 'State').locator('.good').count()).toBe(0)

  await client.operations.setType('hook', { paused: true })
  await client.operations.setKey('hook', 'z-paused', { paused: true })
  const busy = range(110, (index) => `k${100 + index}`)
  await client.batch([...busy, ...range(5, () => 'z-flood')].map((key) => ({ type: 'hook', key })))
  await link('1 blocked key').click()
  await expectKeys(['z-blocked'])
  await fill({ state: 'paused' }, page)
  await expectKeys(['z-paused'])
  await fill({ state: '' }, page)
  await expectKeys(['z-flood', ...busy.slice(0, 49)])
  expect(await accessibilityFaults(page)).toEqual([])
  await link('Next page').click()
  await expectKeys(busy.slice(49, 99))
  await fill({ prefix: 'z-' }, page)
  await button('Search').click()
  await expectKeys(['z-flood', 'z-blocked', 'z-paused'])
})

test('Pause hits the key that is under the pointer, though another has overtaken it', async () => {
  const { client } = deployment
  await client.operations.setType('sync', { paced: true, paused: true })
  await client.batch(['acme', 'acme', 'bolt'].map((key) => ({ type: 'sync', key })))
  await visit(server, 'type?id=sync')
  await expectKeys(['acme', 'bolt'])
  await button('Pause', row('acme')).hover()
  await client.batch(range(5, () => ({ type: 'sync', key: 'bolt' })))
  await shows('6', cell('bolt', 'Waiting'))
  await page.mouse.down()
  await page.mouse.up()
  await shows(/^\w+ is paused\.$/)
  expect(await client.operations.keys('sync', { state: 'paused' })).toMatchObject([{ key: 'acme' }])
})

test('the jobs of a mistyped type are moved, and a type that is removed is gone', async () => {
  const { client } = deployment
  await deployment.worker({ invoice() {} })
  await client.batch(['invoice', 'invocie', 'junk'].map((type) => ({ jobId: `job-${type}`, type })))
  await deployment.seen({ jobId: 'job-invocie', event: 'run.queued' })
  await visit(server, 'type?id=invocie')
  await shows('1', fact('Queued'))
  await confirm('Move jobs', 'Move them')
  await shows('1 job moved.')
  await deployment.seen({ jobId: 'job-invocie', type: 'invoice', event: 'run.succeeded' })
  await confirm('Remove', 'Remove it')
  await shows('The type invocie is removed.')

  await goTo('type?id=junk')
  await confirm('Remove', 'Cancel them and remove it')
  await link('invoice').waitFor()
  expect(await row('junk').count()).toBe(0)
  expect((await client.get('job-junk')).status).toBe('CANCELLED')

  await goTo('type?id=invoise')
  await shows('There is no such type')
  expect(await button('Pause').count()).toBe(0)
  expect(await accessibilityFaults(page)).toEqual([])
  await link('invoice').click()
  await button('Remove').click()
  await shows('invoice has 1 worker, which must be stopped first.')
})
