import { execFileSync } from 'node:child_process'
import { cpSync, mkdirSync, readdirSync, readFileSync, rmSync, statSync, truncateSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { removeChainsBefore } from '../../src/backup/files/directory'
import { checkBackup, chooseMoment } from '../../src/backup/restore/choose-moment'
import { contentsOf, restore } from '../../src/backup/restore/restore'
import { backUp } from '../../src/backup/save/backup'
import { FollowedBackup } from '../../src/backup/save/follow'
import { STORED_BACKUPS } from '../compatibility/stored-namespace'
import { cliFor } from '../support/cli-process'
import { deploymentTest, http } from '../support/deployment'
import { until } from '../support/until'
import { finishVariedJobs, readVariedJobs } from '../support/varied-jobs'

const wait = { wait: true }
const optionsOf = (deployment, more) => {
  const { brokers, namespace, logger } = deployment
  return { brokers, namespace, logger, directory: deployment.dataDir('backup'), ...more }
}
const jobCountIn = async (directory, at) => (await contentsOf(await chooseMoment(directory, at))).counts.jobs

async function store({ client }, prefix, count, payload) {
  const job = (_, index) => ({ jobId: `${prefix}-${index}`, type: 't', delay: '1h', payload })
  await client.batch(Array.from({ length: count }, job))
}

function follow(deployment, more) {
  const stopping = new AbortController()
  const backup = new FollowedBackup(optionsOf(deployment, { keepMs: 3_600_000, intervalMs: 50, ...more }))
  const ended = backup.run(stopping.signal)
  const stop = () => (stopping.abort(), ended)
  deployment.adopt({ kill: () => stop().catch(() => {}) })
  const saved = (now = Date.now()) => Promise.race([ended, until(() => backup.savedUpTo > now)])
  return { backup, ended, stop, saved }
}

for (const { format, archive } of STORED_BACKUPS) {
  deploymentTest(`a backup of format ${format} is restored whole, and its jobs go on`, async (deployment) => {
    const directory = deployment.dataDir('stored')
    mkdirSync(directory)
    execFileSync('tar', ['xzf', archive, '-C', directory])
    const answers = JSON.parse(readFileSync(join(directory, 'answers.json'), 'utf8'))
    await deployment.process('restore', [join(directory, 'backup')]).output()
    const server = await deployment.server()

    const parsed = (read) => Object.values(read).map((body) => (typeof body === 'string' ? JSON.parse(body) : body))
    // A key's view says how long it has waited.
    const jobsOf = (read) => parsed({ ...read, '/types/strict/keys': null, types: null })
    // The stored answers name no pause. A restored namespace is paused, which holds the retry once its time has come.
    const withWait = (path, waiting_for) => ({ [path]: { ...JSON.parse(answers[path]), waiting_for } })
    const isRetryDue = Date.parse(JSON.parse(answers['/jobs/retrying']).next_run_at) <= Date.now()
    const expected = {
      ...answers,
      ...withWait('/jobs/held', { reason: 'pause', scope: 'type' }),
      ...withWait('/jobs/retrying', isRetryDue ? { reason: 'pause', scope: 'namespace' } : null),
    }
    expect(jobsOf(await readVariedJobs(server))).toMatchObject(jobsOf(expected))
    // By now the retry's time may have come.
    await deployment.client.cancel('retrying', wait)
    await deployment.client.operations.setNamespace({ paused: false })
    await finishVariedJobs(deployment, answers)
  })
}

deploymentTest('a damaged or missing file is named, and nothing is written', async (deployment) => {
  await deployment.server()
  await store(deployment, 'job', 200, 'x'.repeat(1000))
  const { folder } = await backUp(optionsOf(deployment, { fileBytes: 1000 }))
  const paths = ['..', '.', ...readdirSync(folder)].map((name) => join(folder, name))
  expect(paths.map((path) => statSync(path).mode & 0o077)).toEqual(paths.map(() => 0))
  const flip = (path) => {
    const bytes = readFileSync(path)
    bytes[bytes.length >> 1] ^= 1
    writeFileSync(path, bytes)
  }
  const target = deployment.sibling()
  const harms = [
    ['000001.entries', flip, 'is damaged at byte'],
    ['000001.entries', rmSync, 'is missing'],
    ['000001.entries', (path) => truncateSync(path, 20), 'has 20 bytes'],
    ['000001.entries', (path) => cpSync(join(folder, '000002.entries'), path), 'is damaged at byte 0'],
    ['manifest.json', flip, 'is damaged'],
    ['manifest.json', rmSync, 'is missing'],
  ]
  for (const [index, [name, harm, cause]] of harms.entries()) {
    const copy = deployment.dataDir(`copy-${index}`)
    cpSync(join(folder, '..'), copy, { recursive: true })
    const path = join(copy, readdirSync(copy)[0], name)
    harm(path)
    const commands = [[copy], [copy, '--dry-run']].slice(0, index === 0 ? 2 : 1)
    for (const args of commands) {
      const stderr = expect.stringContaining(`${path} ${cause}`)
      expect(await target.process('restore', args).outcome()).toMatchObject({ code: 1, stderr })
    }
  }
  expect(await target.tools.admin.partitionCount(`${target.namespace}.config`)).toBeNull()
})

deploymentTest('a backup that is cut off at any byte has its whole moments, and goes on', async (deployment) => {
  const { directory } = optionsOf(deployment)
  await deployment.server()
  const first = follow(deployment)
  await first.saved()
  const [name] = readdirSync(directory)
  const path = join(directory, name, '000000.entries')
  const baseBytes = statSync(path).size
  for (const prefix of 'abc') await store(deployment, prefix, 1).then(() => first.saved())
  await first.stop()

  const bytes = readFileSync(path)
  const counts = []
  for (let length = bytes.length; length >= baseBytes; length -= Math.ceil((bytes.length - baseBytes) / 60)) {
    writeFileSync(path, bytes.subarray(0, length))
    counts.push(await jobCountIn(directory))
  }
  expect([counts[0], counts]).toEqual([3, counts.toSorted().reverse()])
  expect(counts.at(-1)).toBeLessThan(3)

  const second = follow(deployment)
  await store(deployment, 'd', 1).then(() => second.saved())
  await second.stop()
  expect([await jobCountIn(directory), readdirSync(directory)]).toEqual([4, [name]])
})

deploymentTest('the latest moment is found in any base, and damage in another does not hide it', async (deployment) => {
  const { directory } = optionsOf(deployment)
  await deployment.server()
  const { saved, stop } = follow(deployment)
  await saved()
  const single = await backUp(optionsOf(deployment))
  await store(deployment, 'later', 1).then(() => saved())
  await stop()
  expect([await jobCountIn(directory), await jobCountIn(directory, single.at)]).toEqual([1, 0])
  expect(await removeChainsBefore(directory, single.at)).toHaveLength(2)

  rmSync(join(single.folder, 'manifest.json'))
  const { message } = await chooseMoment(directory).catch((error) => error)
  const [, at] = /manifest.json is missing; another base is whole, up to --at (.*)/.exec(message)
  expect(await jobCountIn(directory, Date.parse(at))).toBe(1)
  expect(await deployment.process('restore', [directory, '--dry-run', '--at', at]).outcome()).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/The files of this moment are whole.*\n {2}1 job\n/),
  })
  const mistyped = await deployment.process('restore', [directory, '--at', '2100-01-01T00:00Z']).outcome()
  expect(mistyped).toMatchObject({ code: 2, stderr: expect.stringContaining('in the future') })
})

deploymentTest('a followed backup keeps its span, and an erased job leaves it', async (deployment) => {
  const { directory } = optionsOf(deployment)
  await deployment.server()
  await store(deployment, 'kept', 1)
  await store(deployment, 'erased', 1)
  const { backup, saved, stop } = follow(deployment, { keepMs: 2000 })
  await saved()
  expect(await jobCountIn(directory)).toBe(2)
  await deployment.client.delete('erased-0', wait)
  const erasedAt = Date.now()

  // A base that is being taken can have the job, however late its moment is.
  const begun = readdirSync(directory)
  await until(() => !readdirSync(directory).some((folder) => begun.includes(folder)))
  await stop()
  expect(backup.earliestAt).toBeGreaterThan(erasedAt)
  const { spans, damage } = await checkBackup(directory)
  expect([damage, await jobCountIn(directory, spans[0].from)]).toEqual([[], 1])
  expect(Date.now() - spans[0].from).toBeGreaterThanOrEqual(2000)
  await expect(chooseMoment(directory, erasedAt)).rejects.toThrow('the backup has no moment before')
})

deploymentTest('a restore names an operation that is under way, and the moment before it', async (deployment) => {
  const { directory } = optionsOf(deployment)
  const server = await deployment.server()
  await store(deployment, 'job', 3)
  const { config } = server.context.backend
  await backUp(optionsOf(deployment))
  // No shard begins an operation that its settings do not show.
  Object.defineProperty(config, 'bulks', { value: [] })
  const start = async (op) => (await http(server, 'POST', '/bulk', { op, prefix: 'job' })).json.id
  const [id, calledOff] = [await start('delete'), await start('cancel')]
  await http(server, 'DELETE', `/bulk/${calledOff}`)
  await backUp(optionsOf(deployment))

  const printed = await deployment.process('restore', [directory, '--dry-run']).output()
  const [, at] = new RegExp(`the bulk delete ${id} is under way.* --at (.*)`).exec(printed)
  expect(printed).not.toContain(calledOff)
  const earlier = await contentsOf(await chooseMoment(directory, Date.parse(at)))
  expect(earlier).toMatchObject({ counts: { jobs: 3 }, operations: [] })
})

deploymentTest('no server starts on half of a restore, which can be run again', async (deployment) => {
  const { directory } = optionsOf(deployment)
  await deployment.server()
  await store(deployment, 'early', 10)
  const { at } = await backUp(optionsOf(deployment))
  await store(deployment, 'late', 3000, 'x'.repeat(2000))
  await backUp(optionsOf(deployment))
  const target = deployment.sibling()
  const onProgress = (bytes) => {
    if (bytes > 3e6) throw new Error('killed')
  }
  await expect(restore(await chooseMoment(directory), optionsOf(target, { onProgress }))).rejects.toThrow('killed')

  const starting = target.server()
  await until(() => target.logger.entries.some(({ message }) => /restore/.test(message)))
  await target.process('restore', [directory, '--at', new Date(at).toISOString()]).output()
  expect((await http(await starting, 'GET', '/stats')).json.counts).toMatchObject({ jobs: 10, pending: 10 })
  expect((await http(await starting, 'GET', '/jobs?limit=100')).json.jobs).toHaveLength(10)
})

deploymentTest('a namespace that is not empty is refused, and so is another one’s directory', async (deployment) => {
  const { directory } = optionsOf(deployment)
  const other = deployment.sibling()
  const [server] = await Promise.all([deployment.server(), other.server()])
  expect(await deployment.process('backup', [directory]).output()).toMatch(/^Saved the namespace/)
  const refusal = (cause) => ({ code: 1, stderr: expect.stringContaining(cause) })

  expect(await other.process('backup', [directory]).outcome()).toMatchObject(refusal('its own directory'))
  expect(await deployment.process('restore', [directory]).outcome()).toMatchObject(refusal('as it has 1 server'))
  await server.stop()
  expect(await deployment.process('restore', [directory]).outcome()).toMatchObject(refusal('is not empty'))
})

deploymentTest('a paused namespace starts nothing, also of what is queued, until it is resumed', async (deployment) => {
  const { client } = deployment
  const cli = cliFor(deployment, await deployment.server())
  await client.schedule({ jobId: 'queued', type: 't' })
  await deployment.seen({ event: 'run.queued' })
  expect(await cli(['namespace', '--pause']).output()).toMatch(/state +paused/)
  await client.schedule({ jobId: 'pending', type: 't' }, wait)
  await deployment.worker({ t: () => Date.now() })
  await until(async () => (await client.operations.workers()).some(({ workers }) => workers.length > 0))

  const resumedAt = Date.now()
  expect(await client.operations.setNamespace({ paused: false })).toMatchObject({ paused: false })
  for (const jobId of ['queued', 'pending']) expect(await client.result(jobId)).toBeGreaterThanOrEqual(resumedAt)
})
