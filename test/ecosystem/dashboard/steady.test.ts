// What is on the screen stays where the user is about to act on it.
import { http } from '../../support/deployment'
import { until } from '../../support/until'
import { button, deployment, dialog, fill, goTo, link, page, row, shows, useSharedDashboard, visit } from './session'

let server
useSharedDashboard(async () => void (server = await deployment.server('server', { partitions: 1 })))

const schedule = (jobIds, type = 'mail') =>
  deployment.client.scheduleMany(jobIds.map((jobId) => ({ jobId, type, delay: '1h' })))
const listed = () => page.locator('tbody a').allTextContents()
const pauseNamespace = (paused) => http(server, 'PATCH', '/namespace', { paused })

test('a row holds still under the pointer and the focus, and its values stay fresh', async () => {
  const { client } = deployment
  await schedule(['r-2', 'r-3', 'r-4'])
  await pauseNamespace(true)
  await visit(server, 'jobs?prefix=r-')
  await shows('The namespace is paused.')
  await link('r-4').hover()
  const places = () => Promise.all([link('r-2'), link('r-4')].map((element) => element.boundingBox()))
  const before = await places()
  const expectStill = async () => {
    for (const [index, { x, y }] of (await places()).entries()) {
      expect(Math.hypot(x - before[index].x, y - before[index].y)).toBeLessThan(1.5)
    }
  }

  await pauseNamespace(false)
  await schedule(['r-1-with-a-longer-id'], 'a-type-with-a-longer-name')
  await client.delete('r-3')
  await client.pause('r-4')
  await shows('paused', row('r-4').locator('.badge'))
  await page.locator('.pause-banner').waitFor({ state: 'detached' })
  await expectStill()
  expect(await listed()).toEqual(['r-2', 'r-4', 'r-1-with-a-longer-id'])

  await link('r-2').focus()
  await page.keyboard.press('Tab')
  await page.mouse.move(0, 0)
  await pauseNamespace(true)
  await shows('The namespace is paused.')
  await expectStill()

  await page.getByRole('searchbox').focus()
  await until(async () => String(await listed()) === 'r-1-with-a-longer-id,r-2,r-4')
  await pauseNamespace(false)
})

test('a dialog outlives its row, keeps to its page, and is not answered by a held Enter', async () => {
  const { client } = deployment
  await client.operations.setType('brief', { rate: '1/s' })
  await visit(server, 'cluster')
  await goTo('types')
  await button('Limits', row('brief')).focus()
  for (let press = 0; press < 4; press++) {
    await page.keyboard.down('Enter')
    await dialog().waitFor()
  }
  await page.keyboard.up('Enter')
  expect(await dialog().getByRole('alert').count()).toBe(0)

  await fill({ concurrency: '7', rate: 'fast' })
  await button('Set limits').click()
  await shows(/^Rate: "fast"/, dialog())
  expect(await page.evaluate('document.activeElement.name')).toBe('rate')
  await client.operations.removeType('brief')
  await page.locator('tr', { hasText: 'brief' }).waitFor({ state: 'detached' })
  expect(await dialog().getByLabel('Concurrency').inputValue()).toBe('7')

  await page.goBack()
  await shows('Last backup')
  expect(await dialog().count()).toBe(0)
})

test('Previous goes back through every page', async () => {
  const jobIds = Array.from({ length: 23 }, (_, index) => `p-${10 + index}`)
  await schedule(jobIds)
  // The address of someone who has turned 22 pages, of one job each.
  const cursors = []
  while (cursors.length < 22) {
    const after = cursors.length > 0 ? `&cursor=${encodeURIComponent(cursors.at(-1))}` : ''
    cursors.push((await http(server, 'GET', `/jobs?prefix=p-&limit=1${after}`)).json.cursor)
  }
  await visit(server, `jobs?${new URLSearchParams({ prefix: 'p-', cursor: cursors.pop(), back: cursors })}`)
  for (const jobId of jobIds.slice(0, -1).reverse()) {
    await page.locator('.pager a:text-is("Previous")').dispatchEvent('click')
    await page.locator(`tbody a:text-is("${jobId}")`).waitFor()
    expect((await listed())[0]).toBe(jobId)
  }
})

test('a long error leaves an id on one line, and errors stay counted while Kafka is slow', async () => {
  const { client } = deployment
  const jobId = 'invoice-2027-000042'
  await deployment.worker({ pay: () => Promise.reject(new Error('the card was declined, '.repeat(60))) })
  await client.scheduleMany([{ jobId, type: 'pay', maxAttempts: 1 }, { type: 'small' }, { type: 'vast' }])
  await deployment.seen({ event: 'run.failed' })
  await visit(server, 'dead')
  expect((await link(jobId).boundingBox()).height).toBeLessThan(30)

  await goTo('')
  await shows('No worker runs the type small')
  await shows('No worker runs the type vast')
  const badge = await page.locator('.tools .badge').textContent()
  const slow = jest.spyOn(server.context.backend.inspector, 'workers').mockRejectedValue(new Error('timed out'))
  await shows('The workers could not be checked')
  expect([badge, await page.locator('.tools .badge').textContent()]).toEqual(['2 errors', '2 errors'])
  slow.mockRestore()
})
