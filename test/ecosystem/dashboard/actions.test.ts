// An action does what was confirmed, once, and overwrites nobody's change.
import { once } from 'node:events'
import {
  button,
  confirm,
  deployment,
  dialog,
  fill,
  goTo,
  hasStatus,
  heading,
  loseAnswer,
  page,
  row,
  shows,
  submit,
  useDashboard,
  visit,
} from './session'

useDashboard()

test('a double click pauses, and Run now runs once although its answer is lost', async () => {
  const server = await deployment.server()
  const { client } = deployment
  await client.schedule({ jobId: 'a', type: 'mail', every: '1d' }, { wait: true })
  await visit(server, 'job?id=a')
  await button('Pause').waitFor()
  const { x, y } = await button('Pause').boundingBox()
  await page.mouse.move(x + 10, y + 10)
  await page.mouse.down()
  await page.mouse.up()
  await hasStatus('paused')
  await page.mouse.down({ clickCount: 2 })
  await page.mouse.up({ clickCount: 2 })

  await loseAnswer('**/batch')
  await button('Run now').click()
  await button('Run it').click()
  await shows('The change may or may not have been made.', dialog())
  await submit('Run it')
  await shows('The job is due now. The earlier try had gone through.')
  await client.cancel('a', { wait: true })
  await deployment.seen({ event: 'job.cancelled' })
  const count = (name) => deployment.events.filter(({ event }) => event === name).length
  expect(['job.paused', 'job.resumed', 'run.queued'].map(count)).toEqual([1, 0, 1])
})

test('a colleague’s change survives Reschedule and Limits, and a refusal outlasts its dialog', async () => {
  const server = await deployment.server()
  const { client } = deployment
  await client.schedule({ jobId: 'a', type: '..', cron: '0 9 * * *' }, { wait: true })
  await visit(server, 'job?id=a')
  await button('Reschedule').click()
  await fill({ cron: '0 10 * * *' })
  await client.update('a', { cron: '0 11 * * *' }, { wait: true })
  await page.route(
    '**/batch',
    (route) =>
      button('Close')
        .click()
        .then(() => route.continue()),
    { times: 1 },
  )
  await button('Save').click()
  await shows('Someone has changed the job', page.locator('.toast'))
  expect((await client.get('a')).cron).toBe('0 11 * * *')

  await goTo('type?id=hook')
  await button('Settings').click()
  await fill({ key_rate: '2/s' })
  await client.operations.setType('hook', { perKey: { ordered: 'strict' } })
  await submit('Save')
  await shows('each key: strictly ordered, 2/s')
  await client.operations.removeType('hook')

  await goTo('types')
  await button('Limits', row('..')).click()
  await fill({ rate: '5/s' })
  await fetch(`${server.url}/types?type=..`, { method: 'PATCH', body: '{"concurrency":3}' })
  await submit('Set limits')
  await button('Pause', row('..')).click()
  await shows('.. is paused.')
  await button('Resume', row('..')).click()
  await shows('.. is no longer paused.')
  expect(await client.operations.types()).toMatchObject([{ type: '..', rate: '5/s', concurrency: 3, paused: false }])
})

test('a blank or past time runs nothing, and Reschedule warns of the attempt that it would cancel', async () => {
  const server = await deployment.server()
  const { client } = deployment
  await deployment.worker({ mail: ({ signal }) => once(signal, 'abort') })
  await client.schedule({ jobId: 'a', type: 'mail', delay: '1h' }, { wait: true })
  await visit(server, 'job?id=a')
  await button('Reschedule').click()
  await page.getByLabel('When').selectOption('run_at')
  await fill({ run_at: ' ' })
  await button('Save').click()
  expect(await page.locator('[name=run_at]:invalid').count()).toBe(1)
  await fill({ run_at: '2017-01-01 09:00', timezone: 'Asia/Tokyo' })
  await shows('2017-01-01', dialog().locator('.coming'))
  await button('Save').click()
  await shows('That time is past.')
  expect(await client.get('a')).toMatchObject({ status: 'PENDING', version: 1 })

  await page.getByLabel('If that time is past').check()
  await submit('Save')
  await hasStatus('running')
  await button('Reschedule').click()
  await shows('This cancels the attempt that is running')
  await button('Close').click()
  await confirm('Delete', 'Delete the job', {}, heading())
  await shows('There are no jobs yet.')
})

test('a run that waits for its next attempt is retried now, with a new payload', async () => {
  const server = await deployment.server()
  const { client } = deployment
  await deployment.worker({ charge: ({ payload }) => payload.card ?? Promise.reject(new Error('declined')) })
  await client.schedule({ jobId: 'a', type: 'charge', payload: {}, backoff: { delays: ['3d'] } })
  await visit(server, 'job?id=a')
  await button('Retry now').waitFor()
  await expect(client.update('a', { alertAfter: '1h' }, { wait: true })).rejects.toMatchObject({ code: 'conflict' })
  await button('Reschedule').click()
  await shows('nothing here can be changed without a new time, not even Alert after')
  await button('Close').click()
  await confirm('Retry now', 'Start it', { payload: '{"card":"new"}' })
  expect(await client.result('a')).toBe('new')

  const daily = { type: 'charge', payload: {}, every: '1d', startAt: new Date(), backoff: { delays: ['1h'] } }
  await client.schedule({ jobId: 'daily', ...daily })
  await goTo('job?id=daily')
  await confirm('Retry now', 'Start it', { payload: '{"card":"new"}' })
  await shows('succeeded', page.locator('.timeline'))
  expect(await button('Retry now').count()).toBe(0)
})
