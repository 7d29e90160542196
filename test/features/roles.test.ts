import { writeFileSync } from 'node:fs'
import { text } from 'node:stream/consumers'
import { Worker } from '../../src'
import { ROLES } from '../../src/model/access'
import { ROUTES } from '../../src/server/http/resources'
import { openHttp } from '../../src/support/http-call'
import { callerAt, tokenOf, writeAccess } from '../support/access'
import { CliProcess } from '../support/cli-process'
import { deploymentTest, http } from '../support/deployment'
import { until } from '../support/until'

const MONITOR = [
  'getStats',
  'getStatus',
  'getCluster',
  'getMetrics',
  'getForecast',
  'getDemand',
  'getNamespace',
].concat(['getReshard', 'listTypes', 'listWorkers'])
const ANYONE = ['getAccess', 'getOpenApi', 'getHealth', 'getReadiness']
const FOR_ALL_TYPES = [
  'createCalendar',
  'saveCalendar',
  'changeCalendar',
  'deleteCalendar',
  'changeNamespace',
  'startReshard',
  'stopReshard',
]

/** The manual's table, which does not look at what the routes declare. */
function mayUse(role, { method, operationId: id }) {
  const isRead = method === 'GET'
  const isCommand = id === 'applyBatch' || (!isRead && id.endsWith('Job'))
  const byRole = {
    monitor: MONITOR.includes(id),
    read: isRead,
    work: id.endsWith('Work'),
    schedule: isRead || isCommand,
  }
  return ANYONE.includes(id) || (byRole[role] ?? true)
}

async function statusOf({ url }, method, path, token) {
  const response = await openHttp(url, { method, path, token }, AbortSignal.timeout(30_000))
  return response.on('error', () => {}).destroy().statusCode
}

deploymentTest('each role may use exactly its routes', async (deployment) => {
  const callers = Object.fromEntries(
    ROLES.flatMap((role) => [
      [role, { role }],
      [`${role}-some`, { role, types: ['bill.*'] }],
    ]),
  )
  const server = await deployment.server('server', { access: writeAccess(deployment, callers) })
  const { paths } = (await callerAt(server, 'work')('GET', '/openapi.json')).json
  const operations = Object.entries(paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, operation]) => ({ ...operation, path, method: method.toUpperCase() })),
  )
  const internal = ROUTES.filter(({ operation }) => !operation)
  expect(operations.length + internal.length).toBe(ROUTES.length)

  const wrong = []
  for (const [name, { role, types }] of Object.entries(callers)) {
    const isLetIn = async ({ method, path }, type) =>
      (await statusOf(server, method, path.replace('{type}', type).replace(/\{\w+\}/, 'a'), tokenOf(name))) !== 403
    for (const operation of operations) {
      const isAllowed = mayUse(role, operation) && !(types && FOR_ALL_TYPES.includes(operation.operationId))
      if ((await isLetIn(operation, 'bill.x')) !== isAllowed) wrong.push(`${name} ${operation.operationId}`)
      if (!types) continue
      const takesType = operation.parameters?.some((parameter) => parameter.name === 'type')
      const path = operation.path.includes('{type}') ? operation.path : `${operation.path}?type=payroll`
      if (takesType && (await isLetIn({ ...operation, path }, 'payroll'))) wrong.push(`${name} ${path}`)
    }
    for (const route of internal) if (await isLetIn(route, 'bill.x')) wrong.push(`${name} ${route.path}`)
  }
  expect(wrong).toEqual([])
})

deploymentTest(
  "a caller with some types sees and changes nothing of the others', on any server",
  async (deployment) => {
    const access = writeAccess(deployment, {
      root: { role: 'operate' },
      billing: { role: 'operate', types: ['bill.*'] },
      prometheus: { role: 'monitor' },
      hr: { role: 'schedule', types: ['payroll'] },
    })
    const servers = [await deployment.server('a', { access }), await deployment.server('b', { access })]
    const [root, billing] = ['root', 'billing'].map((name) => callerAt(servers[0], name))
    await until(async () => {
      const { shards } = (await root('GET', '/cluster')).json
      return (
        shards.every(({ serving }) => serving) && shards.filter(({ owner }) => owner === servers[1].url).length === 2
      )
    })
    const idsOf = (type) => Array.from({ length: 8 }, (_, index) => `job-${type}-${index}`)
    const fail = ({ payload }) => Promise.reject(new Error(payload))
    await deployment.worker({ payroll: fail, 'bill.x': fail })
    for (const [type, caller] of Object.entries({ payroll: root, 'bill.x': billing })) {
      const fields = { type, payload: `${type}-content`, max_attempts: 1, alert_after: '1h' }
      await caller(
        'POST',
        '/batch',
        idsOf(type).map((job_id, index) => ({ job_id, ...fields, delay: index < 4 ? '0s' : '2h' })),
      )
      await deployment.seen({ type, event: 'run.failed' }, 4)
      await caller('PATCH', `/types/${type}`, { concurrency: 5 })
      await caller('POST', '/bulk', { op: 'pause', prefix: `job-${type}-7` })
      await caller('POST', '/jobs', { job_id: idsOf(type)[5], type, payload: `${type}-refused` })
    }
    await root('POST', '/jobs', { job_id: 'job-bill.x-5', type: 'payroll', payload: 'payroll-refused' })
    await callerAt(servers[0], 'hr')('PUT', '/jobs/typo', { type: 'bill.x', payload: 'payroll-mistyped' })
    await deployment.seen({ jobId: 'typo', code: 'forbidden' })
    expect((await billing('GET', '/status?production=true')).status).toBe(403)
    expect(await deployment.seen({ event: 'job.scheduled', actor: 'billing' }, 8)).toHaveLength(8)

    const lists = ['/jobs', '/dead', '/dead/groups', '/rejected', '/audit', '/bulk', '/types', '/types?counts=false']
    const counts = ['/stats', '/status', '/workers', '/forecast']
    for (const path of [...lists, ...counts]) {
      await until(async () => (await root('GET', path)).body.includes('payroll'))
      const { status, body } = await billing('GET', path)
      expect([path, status, body.includes('bill.x'), body.includes('payroll')]).toEqual([path, 200, true, false])
    }
    for (const server of servers) {
      expect((await callerAt(server, 'root')('GET', '/metrics')).body).toContain('type="')
      expect((await callerAt(server, 'billing')('GET', '/metrics')).body).not.toContain('payroll')
    }
    for (const path of [...counts, '/types', '/metrics', '/cluster']) {
      expect((await callerAt(servers[0], 'prometheus')('GET', path)).body).not.toMatch(/-content|-refused/)
    }

    for (const jobId of idsOf('payroll')) {
      const forged = { 'duewheel-forwarded': 'actor=root' }
      for (const [method, body] of [['GET'], ['DELETE'], ['PUT', { type: 'bill.x' }]]) {
        expect(await billing(method, `/jobs/${jobId}`, body, forged)).toMatchObject({
          status: 403,
          json: { code: 'forbidden' },
        })
      }
      const child = { type: 'bill.x', parent: jobId }
      const refusal = { code: 'forbidden', field: 'parent' }
      expect((await billing('POST', '/jobs', child)).json).toMatchObject(refusal)
      const { results } = (await billing('POST', '/batch', [child, { ...child, parent: '' }])).json
      expect(results).toMatchObject([refusal, { code: 'invalid_field' }])
    }
    const ownChildren = ['job-bill.x-6', 'none'].map((parent) => ({ type: 'bill.x', parent }))
    expect((await billing('POST', '/batch?dry_run=true', ownChildren)).json.results).toMatchObject([
      { outcome: 'valid' },
      { outcome: 'valid' },
    ])
    const cancels = idsOf('payroll').map((job_id) => ({ job_id, op: 'cancel' }))
    expect(new Set((await billing('POST', '/batch', cancels)).json.results.map(({ code }) => code))).toEqual(
      new Set(['forbidden']),
    )
    expect((await billing('POST', '/batch?dry_run=true', [{ type: 'payroll' }])).json.results[0].code).toBe('forbidden')

    const stream = await openHttp(
      servers[0].url,
      { method: 'GET', path: '/events?from=start', token: tokenOf('billing') },
      AbortSignal.timeout(60_000),
    )
    let streamed = ''
    stream.on('data', (chunk) => (streamed += chunk)).on('error', () => {})
    const [theirBulk] = (await root('GET', '/bulk')).json.bulks.filter(({ prefix }) => prefix.includes('payroll'))
    expect((await billing('DELETE', `/bulk/${theirBulk.id}`)).status).toBe(404)
    expect((await billing('POST', '/bulk', { op: 'delete', type: 'payroll' })).status).toBe(403)
    expect((await billing('POST', '/dead/retry', { type: 'payroll' })).status).toBe(403)
    for (const [path, body, matched] of [
      ['/dead/retry', {}, 4],
      ['/bulk', { op: 'delete', prefix: 'job-' }, 8],
    ]) {
      const started = await billing('POST', path, body)
      expect(started.json.matched).toBe(matched)
      await until(async () => (await billing('GET', started.headers.location)).json.done)
    }
    expect((await root('GET', '/jobs')).json.jobs.map(({ job_id, attempts }) => [job_id, attempts])).toEqual(
      idsOf('payroll').map((jobId, index) => [jobId, index < 4 ? 1 : 0]),
    )
    await until(() => streamed.split('job.deleted').length > 8)
    expect(streamed).not.toMatch(/"payroll|payroll-content/)
  },
)

deploymentTest("a worker's token reports only on its types, and sends only their follow-ups", async (deployment) => {
  const access = writeAccess(deployment, { root: { role: 'operate' }, worker: { role: 'work', types: ['bill.*'] } })
  const server = await deployment.server('server', { access, allowFollowUps: ['*'] })
  const [root, worker] = ['root', 'worker'].map((name) => callerAt(server, name))
  await root(
    'POST',
    '/batch',
    ['payroll', 'bill.x'].map((type) => ({ job_id: `{k}${type}`, type })),
  )
  const claim = (caller, type) =>
    until(async () => (await caller('POST', `/work/${type}/claim`, { worker: 'w' })).json.executions[0])
  const [theirs, mine] = await Promise.all([claim(root, 'payroll'), claim(worker, 'bill.x')])
  const follow_ups = [{ job_id: 'new', type: 'payroll' }]
  const reports = [theirs, { ...mine, follow_ups }].map((execution) => ({ ...execution, event: 'attempt.succeeded' }))
  expect((await worker('POST', '/work/bill.x/reports', { reports })).status).toBe(200)
  await deployment.seen({ jobId: mine.job_id, event: 'run.failed', code: 'invalid_follow_up' })
  expect((await root('GET', `/jobs/${encodeURIComponent(theirs.job_id)}`)).json.status).toBe('RUNNING')

  const stale = [{ ...mine, job_id: '{k}gone', token: theirs.token, event: 'attempt.heartbeat' }]
  await until(async () => (await worker('POST', '/work/bill.x/reports', { reports: stale })).json.abort.length > 0)
  const alive = [{ ...theirs, event: 'attempt.heartbeat' }]
  expect((await root('POST', '/work/payroll/reports', { reports: alive })).json.abort).toEqual([])
})

deploymentTest(
  'a token that is made, added and withdrawn counts at once, and a bad file changes nothing',
  async (deployment) => {
    const printed = await new CliProcess(['token', 'billing', '--role', 'schedule', '--types', 'bill.*']).output()
    const [token, line] = [/dw_\S+/, /^ {2}- .*/m].map((pattern) => pattern.exec(printed)[0])
    const access = writeAccess(deployment, { root: { role: 'operate' } })
    const server = await deployment.server('server', { access, token: [tokenOf('flag')] })
    const whoIs = async (token) => (await http(server, 'GET', '/access', undefined, { token })).json
    expect(await whoIs(token)).toMatchObject({ code: 'unauthorized' })
    expect((await callerAt(server, 'root')('GET', '/status?production=true')).body).toContain('shared_access')

    const stream = await openHttp(
      server.url,
      { method: 'GET', path: '/events', token: tokenOf('root') },
      AbortSignal.timeout(100_000),
    )
    const streamEnded = text(stream).catch(() => undefined)
    writeFileSync(access, `\ufefftokens:\r\n${line}\r\n`)
    await until(async () => (await whoIs(token)).actor)
    expect(await whoIs(token)).toEqual({
      actor: 'billing',
      right: 'write',
      grants: [{ role: 'schedule', types: ['bill.*'] }],
    })
    expect(await whoIs(tokenOf('root'))).toMatchObject({ code: 'unauthorized' })
    await streamEnded

    writeFileSync(access, `tokens:\n${line}\n  - { name: other, sha256: ${token}, role: read }`)
    const finding = await until(async () =>
      (await callerAt(server, 'flag')('GET', '/status')).json.findings.find(
        ({ code }) => code === 'access_file_refused',
      ),
    )
    expect(finding.message).toContain('line 3')
    expect(await whoIs(token)).toMatchObject({ actor: 'billing' })
    const { code, stderr } = await deployment.process('server', ['--access', access]).outcome()
    expect([code, stderr]).toEqual([2, expect.stringContaining('line 3')])
    expect(JSON.stringify([deployment.logger.entries, finding, stderr])).not.toContain(token)
  },
)

deploymentTest('a worker whose token is withdrawn says so, and goes on once it is back', async (deployment) => {
  const callers = { worker: { role: 'work' } }
  const { url } = await deployment.server('server', { access: writeAccess(deployment, callers) })
  const worker = new Worker({ url, token: tokenOf('worker'), logger: deployment.logger, handlers: { t: () => 'ran' } })
  deployment.adopt({ kill: () => worker.stop() })
  await worker.start()
  writeAccess(deployment, {})
  await until(() =>
    deployment.logger.entries.some(({ level, message }) => level === 'error' && /token is not one/.test(message)),
  )
  writeAccess(deployment, callers)
  await deployment.client.schedule({ type: 't' })
  await deployment.seen({ event: 'run.succeeded', result: 'ran' })
})

deploymentTest(
  "a team hears of the refusals that its worker's follow-ups cause, and no other team",
  async (deployment) => {
    const team = (role, type) => ({ role, types: [type] })
    const access = writeAccess(deployment, {
      billing: team('schedule', 'bill.*'),
      biller: team('work', 'bill.x'),
      hr: team('schedule', 'payroll'),
      shop: team('schedule', 'shop'),
    })
    const server = await deployment.server('server', { access, allowFollowUps: ['bill.*'] })
    const [billing, hr, shop] = ['billing', 'hr', 'shop'].map((name) => callerAt(server, name))
    const handler = ({ followUp }) => {
      followUp({ jobId: 'child', type: 'bill.x', parent: 'theirs', delay: '1h' })
      followUp({ jobId: 'theirs', op: 'cancel' })
    }
    const worker = new Worker({ url: server.url, token: tokenOf('biller'), handlers: { 'bill.x': handler } })
    deployment.adopt({ kill: () => worker.stop() })
    await worker.start()
    await hr('PUT', '/jobs/theirs', { type: 'payroll', children: 1 })
    await billing('PUT', '/jobs/mine', { type: 'bill.x' })
    await deployment.seen({ event: 'command.rejected' }, 2)

    const findingOf = async (caller) =>
      (await caller('GET', '/status')).json.findings.find(({ code }) => code === 'rejected_commands')?.message
    await until(async () => (await findingOf(billing))?.startsWith('2 commands'))
    expect([await findingOf(hr), await findingOf(shop)]).toEqual([expect.stringMatching(/^1 command/), undefined])
    const [ours, theirs, others] = await Promise.all([billing, hr, shop].map((caller) => caller('GET', '/rejected')))
    expect(ours.json.rejected.map(({ field, sent_by }) => field ?? sent_by).sort()).toEqual(['mine', 'parent'])
    expect(ours.body).not.toContain('payroll')
    expect([theirs.json.rejected, others.json.rejected]).toMatchObject([[{ field: 'parent', type: 'payroll' }], []])
  },
)
