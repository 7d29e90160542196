import Ajv from 'ajv/dist/2020'
import entrySchema from '../../schemas/audit-entry.schema.json'
import { callerAt, tokenOf, writeAccess } from '../support/access'
import { cliFor } from '../support/cli-process'
import { deploymentTest } from '../support/deployment'
import { until } from '../support/until'

async function operatedBy(deployment, options) {
  const access = writeAccess(deployment, { ada: { role: 'operate' } })
  const server = await deployment.server('server', { access, ...options })
  const ada = callerAt(server, 'ada')
  await ada('PUT', '/jobs/{k}a', { type: 'mail', delay: '1h', payload: 'private' })
  await ada('PUT', '/calendars/office', { timezone: 'UTC', except: ['2030-01-01'] })
  await ada('PATCH', '/types/unused', { paused: true })
  return { server, ada }
}

const CHANGES = [
  ['PATCH', '/types/mail', { rate: '5/s', paused: false }],
  ['PATCH', '/types/mail/keys/k', { weight: 2 }],
  ['PUT', '/calendars/office', { timezone: 'UTC', except: ['2030-01-01', '2030-05-01'] }],
  ['DELETE', '/calendars/office'],
  ['DELETE', '/types/unused'],
  ['POST', '/dead/retry', { type: 'mail', error: 'private' }],
  ['POST', '/bulk', { op: 'delete', prefix: '{k}' }],
  ['PATCH', '/namespace', { paused: true }],
  ['POST', '/reshard', { partitions: 8 }],
]

deploymentTest('every change is recorded with who made it, and with no payload or secret', async (deployment) => {
  const { server, ada } = await operatedBy(deployment, { retention: '30d' })
  await ada('POST', '/bulk', { op: 'delete', prefix: '{k}', dry_run: true })
  await ada('PATCH', '/types/mail', { rate: 'fast' })
  await ada('PATCH', '/types/unused', { paused: true })
  for (const change of CHANGES) expect([change, (await ada(...change)).status < 300]).toEqual([change, true])

  await deployment.seen({ event: 'job.deleted', actor: 'ada' })
  const { entries } = (await ada('GET', '/audit')).json
  expect(entries.toReversed()).toMatchObject([
    {
      actor: expect.stringMatching(/^server:/),
      action: 'namespace.change',
      changes: { retention: { from: '7d', to: '30d' } },
    },
    { actor: 'ada', action: 'calendar.save', subject: 'office' },
    { action: 'type.change', type: 'unused' },
    { action: 'type.change', type: 'mail', changes: { rate: { from: null, to: '5/s' } } },
    { action: 'key.change', type: 'mail', subject: 'k', changes: { weight: { from: 1, to: 2 } } },
    { action: 'calendar.save', changes: { except: { from: [], to: ['2030-05-01'] } } },
    { action: 'calendar.delete', subject: 'office' },
    { action: 'type.remove', type: 'unused', details: { paused: true } },
    { action: 'redrive.start', type: 'mail', details: { by_error: true, matched: 0 } },
    { action: 'bulk.start', subject: expect.any(String), details: { op: 'delete', prefix: '{k}', matched: 1 } },
    { action: 'namespace.change', changes: { paused: { from: false, to: true } } },
    { actor: 'ada', action: 'reshard.start', changes: { shards: { from: 4, to: 8 } } },
  ])
  const stored = await deployment.tools.readJson(`${deployment.namespace}.audit`)
  expect(stored.filter((entry) => !new Ajv().validate(entrySchema, entry))).toEqual([])
  expect(JSON.stringify(stored)).not.toMatch(/private|hidden/)

  const firstPage = (await ada('GET', '/audit?limit=5')).json
  expect([...firstPage.entries, ...(await ada('GET', `/audit?cursor=${firstPage.cursor}`)).json.entries]).toEqual(
    entries,
  )
  const printed = await cliFor(
    deployment,
    server,
  )(['audit', '--token', tokenOf('ada'), '--type', 'mail', '--action', 'type.change']).output()
  expect(printed).toMatch(/^AT .*\n\S+ +ada +type\.change +mail, rate: null → 5\/s\n$/)
})

deploymentTest('nothing is changed while the audit topic refuses records', async (deployment) => {
  const { ada } = await operatedBy(deployment)
  const stateOf = () =>
    Promise.all(
      ['/types', '/types/mail/key-settings', '/calendars', '/bulk', '/namespace', '/reshard', '/jobs'].map(
        async (path) => (await ada('GET', path)).json,
      ),
    )
  await deployment.tools.configure(`${deployment.namespace}.audit`, { 'max.message.bytes': '1' })
  let tries = 0
  await until(async () => (await ada('PATCH', '/types/probe', { concurrency: ++tries })).status === 503)
  const before = await stateOf()
  for (const change of CHANGES) {
    expect([change, (await ada(...change)).json.detail]).toEqual([
      change,
      expect.stringMatching(/^nothing was changed/),
    ])
  }
  expect(await stateOf()).toEqual(before)
})

deploymentTest('of requests that collide on two servers, one is recorded, under its caller', async (deployment) => {
  const access = writeAccess(deployment, { ada: { role: 'operate', types: ['mail'] }, bob: { role: 'operate' } })
  const servers = await Promise.all(['a', 'b'].map((name) => deployment.serverProcess(name, ['--access', access])))
  const callers = servers.map((server) => callerAt(server, 'ada'))
  const isSettled = async (ada) => {
    const owners = (await ada('GET', '/cluster')).json.shards.map(({ owner, serving }) => serving && owner)
    return servers.every(({ url }) => owners.filter((owner) => owner === url).length === 2)
  }
  for (const ada of callers) await until(() => isSettled(ada))
  const requests = [1, 2, 3].flatMap((id) => [
    ['/bulk', { op: 'pause', prefix: 'a', request_id: `r${id}` }],
    ['/dead/retry', { request_id: `r${id}` }],
  ])
  const ids = []
  for (const [path, body] of requests) {
    const [first, second] = await Promise.all(callers.map((ada) => ada('POST', path, body)))
    expect([first.status, second.status, second.json]).toEqual([202, 202, first.json])
    ids.push(first.json.id)
  }
  const entries = await deployment.tools.readJson(`${deployment.namespace}.audit`)
  expect(entries.filter(({ action }) => /^(bulk|redrive)/.test(action))).toMatchObject(
    ids.map((subject) => ({ subject, actor: 'ada', details: { allowed_types: 'mail' } })),
  )

  const create = (index) =>
    callerAt(servers[index % 2], 'bob')('POST', '/calendars/office', { except: [`2031-03-1${index}`] })
  const winner = (await Promise.all([0, 1, 2, 3].map(create))).findIndex(({ status }) => status === 201)
  const saves = (await deployment.tools.readJson(`${deployment.namespace}.audit`)).filter(
    ({ actor }) => actor === 'bob',
  )
  expect(saves.map((entry) => JSON.stringify(entry))).toEqual([expect.stringContaining(`2031-03-1${winner}`)])
})
