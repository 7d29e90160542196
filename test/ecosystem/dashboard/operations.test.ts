// Roles, the logs, the namespace's pause, and operations on many jobs.
import { callerAt, tokenOf, writeAccess } from '../../support/access'
import {
  button,
  confirm,
  deployment,
  dialog,
  fact,
  goTo,
  link,
  loseAnswer,
  open,
  page,
  row,
  shows,
  submit,
  useSharedDashboard,
} from './session'

const CALLERS = {
  ada: { role: 'operate' },
  wall: { role: 'monitor' },
  billing: { role: 'operate', types: ['bill.*'] },
}
let server, asAda

useSharedDashboard(async () => {
  server = await deployment.server('server', { partitions: 1, zone: 'east', access: writeAccess(deployment, CALLERS) })
  asAda = callerAt(server, 'ada')
  const jobs = ['b-1', 'b-2', 'b-3', 'b-4'].map((job_id) => ({ job_id, type: 'bill.send', delay: '1h' }))
  await asAda('POST', '/batch', [...jobs, { job_id: 'other', type: 'mail', delay: '1h' }])
})

/** As a single sign-on proxy does, it adds the caller's token to each request. */
const visitAs = (name, place) =>
  open(`${server.url}/#/${place}`, { extraHTTPHeaders: { authorization: `Bearer ${tokenOf(name)}` } })
const pausedJobs = async () => (await asAda('GET', '/jobs?status=paused')).json.jobs.map(({ job_id }) => job_id)
const tabs = () => page.locator('.top nav a').allTextContents()

async function expectNoErrorAt(places) {
  for (const place of places) {
    await page.goto(`${server.url}/?${place}#/${place}`)
    await page.locator('main .card').first().waitFor()
    await page.getByText('Loading…').first().waitFor({ state: 'detached' })
    expect([place, await page.getByRole('alert').allTextContents()]).toEqual([place, []])
  }
}

test('a bulk pause whose answer is lost says what it did, and is undone exactly', async () => {
  await asAda('POST', '/jobs/b-1/pause')
  await visitAs('billing', 'jobs?prefix=b-')
  await button('Pause all').click()
  await shows('Pause 3 jobs?')
  await loseAnswer('**/bulk')
  await button('Pause them').click()
  await shows('The change may or may not have been made.', dialog())
  await button('Close').click()
  await shows('paused', row('b-4'))
  await button('Try again').click()
  await shows('3 jobs paused.')
  expect((await asAda('GET', '/bulk')).json.bulks).toHaveLength(1)

  await asAda('POST', '/jobs/b-2/pause')
  await button('Resume all').click()
  await shows('Resume 2 jobs?')
  await page.getByLabel('Which').selectOption('')
  await shows('Resume 4 jobs?')
  await button('Close').click()
  await goTo('audit')
  await confirm('Undo this pause', 'Resume them', {}, row('billing'))
  await shows('2 jobs resumed.')
  expect(await pausedJobs()).toEqual(['b-1', 'b-2'])
})

test('a dialog says which jobs another bulk pause keeps paused', async () => {
  const jobs = ['o-a1', 'o-a2', 'o-b'].map((job_id) => ({ job_id, type: 'mail', delay: '1h' }))
  await asAda('POST', '/batch', jobs)
  await visitAs('ada', 'jobs?prefix=o-a')
  await confirm('Pause all', 'Pause them')
  await shows('2 jobs paused.')
  const firstPause = page.url()
  await goTo('jobs?prefix=o-')
  await link('o-b').waitFor()
  await button('Pause all').click()
  await shows('It also covers 2 jobs that another bulk pause has paused.')
  await submit('Pause them')
  await shows('1 job paused.')
  await button('Resume all').click()
  await shows('Resume 1 job?')
  await shows('Another bulk pause keeps 2 jobs of this one paused')
  await button('Close').click()

  await page.goto(firstPause)
  await shows('2 jobs paused.')
  await button('Undo this pause').click()
  await shows('Undo this pause, and resume no job yet?')
  await shows('Another bulk pause keeps 2 jobs of this one paused')
  await submit('Undo it')
  await shows('0 jobs resumed.')
  await goTo('jobs?prefix=o-')
  await link('o-b').waitFor()
  await confirm('Resume all', 'Resume them')
  await shows('3 jobs resumed.')
})

test('a deletion whose answer is lost is said to be done when it is tried again', async () => {
  await asAda('PUT', '/calendars/office', { days: 'MON-FRI' })
  await visitAs('ada', 'calendars')
  await loseAnswer('**/calendars/office')
  await button('Delete', row('office')).click()
  await dialog().locator('.danger').click()
  await shows('The change may or may not have been made.', dialog())
  await dialog().locator('.danger').click()
  await shows('The calendar is deleted.')
})

test('the namespace is paused and resumed, the logs say who did what, and a reshard is shown', async () => {
  await asAda('POST', '/batch', [{ op: 'cancel', job_id: '<b>nobody</b>' }])
  await visitAs('ada', 'cluster')
  await shows('east', row('up'))
  await shows('None is known.', fact('Last backup'))
  await confirm('Pause the namespace', 'Pause it')
  await link('Refused').click()
  await shows('The namespace is paused.')
  await shows('not_found', row('<b>nobody</b>').filter({ hasText: 'ada' }))
  await row('nobody').getByText('The command').click()
  await shows('"op":"cancel"')

  await button('Resume the namespace').click()
  await submit('Resume it')
  await link('Audit log').click()
  await page.getByLabel('action').selectOption('namespace.change')
  await shows('ada', row('paused: true → false'))
  await shows('ada', row('paused: false → true'))
  expect(await page.locator('.pause-banner').count()).toBe(0)

  await asAda('POST', '/reshard', { partitions: 2 })
  await link('Cluster').click()
  await shows('from 1 to 2', fact('Shards'))
})

test('a caller with some types gets every page, and buttons that say why they are off', async () => {
  await visitAs('billing', 'cluster')
  await shows('billing', page.locator('.top'))
  const pause = button('Pause the namespace')
  expect([await pause.isDisabled(), await pause.getAttribute('title')]).toEqual([
    true,
    'This needs the role operate for all types, and you have it for bill.*.',
  ])
  await expectNoErrorAt(['', 'jobs', 'job?id=b-1', 'dead', 'refused', 'types', 'type?id=bill.send', 'calendars'])
  await link('billing').click()
  await shows('bill.*', row('operate'))
  await shows('A proxy', fact('Through'))

  await page.route('**/status', (route) => route.fulfill({ status: 302, headers: { location: '/login' } }))
  await shows('Your session has ended.')
  await page.unrouteAll()
  await button('Sign in again').click()
  await shows('billing', fact('As'))
})

test('a monitor gets the pages that have no job in them', async () => {
  await visitAs('wall', 'jobs')
  await shows('This needs the role read, and you have monitor.')
  expect(await tabs()).toEqual(['Overview', 'Types', 'Cluster'])
  await expectNoErrorAt(['', 'types', 'type?id=mail', 'cluster'])
})
