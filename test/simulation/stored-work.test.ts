import { Leases } from '../../src/shard/core/queue/leases'
import { QueuedRuns } from '../../src/shard/core/queue/queued-runs'
import { TABLE } from '../../src/shard/format/keys'
import { JOB as JOB_CODEC, LEASE_PAGE } from '../../src/shard/format/values'
import { readStats } from '../../src/shard/queries/queries'
import { at, Scenario } from './scenario'

// What a shard reads and writes for the usual job. Format 1 has none of these short cuts, and so shows what is right.

const changelogOf = ({ world }) => world.broker.topics.get(world.names.state)[0].committed()
const tablesOf = (keys) => [...new Set(keys.map((key) => String(key)[0]))].sort().join('')

async function succeed(story, details = { owner: 'ada', result: '{"ok":true}', at: at('1s') }) {
  const { job_id, scheduled_time, attempt, token } = story.executions().at(-1)
  const started = { event: 'attempt.started', job_id, scheduled_time, attempt, token, at: at('900ms') }
  story.world.produce('status', job_id, started)
  await story.report('succeeded', details)
}

/** The keys of the rows that are committed meanwhile. */
async function writtenDuring(story, action) {
  const before = changelogOf(story).length
  await action()
  return changelogOf(story)
    .slice(before)
    .map(({ key }) => String(key))
}

const START = { owner: 'ada', lease_ms: 15_000, at: at('900ms') }
const ATTEMPTS = {
  'is over at once': succeed,
  async 'logs a line and takes a second'(story) {
    await story.report('started', START)
    await story.wait('1s')
    await story.report('succeeded', { logs: 'sent', at: at('2s'), result_dropped: true })
  },
  async 'reports progress while its job is read'(story) {
    await story.report('started', START)
    await story.report('heartbeat', { logs: 'a', progress: 0.1 })
    await story.report('heartbeat', { progress: 0.5 })
    const running = {
      status: 'RUNNING',
      owner: 'ada',
      progress: 0.5,
      runs: 1,
      history: [{ logs: ['a'], outcome: null }],
    }
    expect(await visibleState(story)).toMatchObject({ job: running, counts: [{ counts: { running: 1, queued: 0 } }] })
    await story.report('succeeded', { logs: 'a\nb', at: at('2s') })
  },
}

async function ask(story, question) {
  const answer = question(story.server.shards[0])
  await story.wait('100ms')
  return answer
}

/** All that a user can see, less the times and ids that depend on how the steps fell. */
async function visibleState(story, jobId) {
  const search = { statuses: ['SUCCEEDED'], type: null, prefix: '', after: '', countMax: 10, bytesMax: 1e6 }
  return {
    events: story.events().map((event) => ({ ...event, at: 0, event_id: 0 })),
    job: await story.job(jobId),
    succeeded: (await ask(story, (shard) => shard.list(search, 1000))).items,
    counts: (await ask(story, (shard) => shard.query(readStats, 1000))).counts,
  }
}

const JOB = { type: 'email', payload: [1], run_at: at('500ms') }
const AFTERMATHS = {
  nothing: async () => {},
  'a restart': (story) => story.outage('1s'),
  'the same reports again': (story) => succeed(story, { result: '"again"' }),
  'the same command again': (story) => story.send(JOB),
  'a cancel': (story) => story.send({ op: 'cancel' }),
  'a new time, and a second success': async (story) => {
    await story.send({ ...JOB, run_at: at('3s') })
    await story.until('3s')
    await succeed(story)
  },
}

/** The success of a run that the shard does not remember goes through the rules. */
function forgetRuns() {
  const { hear } = Leases.prototype
  jest.spyOn(QueuedRuns.prototype, 'get').mockReturnValue(undefined)
  jest.spyOn(Leases.prototype, 'hear').mockImplementation(function (run, ...rest) {
    return hear.call(this, { ...run, isOnlyRun: false }, ...rest)
  })
}

afterEach(() => jest.restoreAllMocks())

describe.each(Object.keys(ATTEMPTS))('an attempt that %s', (attempt) => {
  test.each(Object.keys(AFTERMATHS))('needs no head, and is like any other when followed by %s', async (aftermath) => {
    const states = []
    for (const isKnown of [true, false]) {
      if (!isKnown) forgetRuns()
      const story = new Scenario()
      await story.send(JOB)
      await story.until('1s')
      const written = tablesOf(await writtenDuring(story, () => ATTEMPTS[attempt](story)))
      expect([written.includes(TABLE.job), written.includes(TABLE.success)]).toEqual([!isKnown, isKnown])
      await AFTERMATHS[aftermath](story)
      states.push(await visibleState(story))
    }
    expect(states[1]).toEqual(states[0])
    expect(states[1].succeeded).toMatchObject([{ job_id: 'job' }])
  })
})

describe.each([
  ['a one-off job', 'job', {}],
  ['a recurring job', 'job', { every: '1h', start_at: at('500ms') }],
  ['a job with a key', '{acme}job', {}],
])('the attempt of %s', (_, jobId, fields) => {
  let story
  beforeEach(async () => {
    story = new Scenario()
    await story.send({ type: 'email', ...fields }, jobId)
    await story.until('1s')
  })
  const beat = async () => {
    await story.report('started', START)
    await story.report('heartbeat', { logs: 'a', progress: 0.5 })
  }

  test('starts and beats with no head read or written', async () => {
    const decode = jest.spyOn(JOB_CODEC, 'decode')
    expect(tablesOf(await writtenDuring(story, beat))).not.toContain(TABLE.job)
    expect(decode).not.toHaveBeenCalled()
    expect(await writtenDuring(story, () => story.report('heartbeat', { progress: 0.5 }))).toEqual([])
  })

  test('writes no head when it starts after a takeover', async () => {
    await story.outage('1s')
    expect(tablesOf(await writtenDuring(story, beat))).not.toContain(TABLE.job)
  })

  test('is shown by a read and a list that commit nothing', async () => {
    await beat()
    expect(await writtenDuring(story, () => visibleState(story, jobId))).toEqual([])
    expect(await story.job(jobId)).toMatchObject({ status: 'RUNNING', progress: 0.5, attempts: 1 })
  })

  test('keeps its progress and its logs through a takeover, until it is lost', async () => {
    await beat()
    await story.outage('1s')
    expect(await story.job(jobId)).toMatchObject({ status: 'RUNNING', owner: 'ada', progress: 0.5 })
    await story.wait('17s')
    expect(await story.job(jobId)).toMatchObject({ history: [{ outcome: 'lost', owner: 'ada', logs: ['a'] }] })
    expect(tablesOf(story.world.storedKeys())).not.toMatch(new RegExp(`[${TABLE.leasePage}${TABLE.attemptLogs}]`))
  })
})

test("a cancelled attempt keeps the logs that its worker sends afterwards, and not another worker's", async () => {
  const story = new Scenario()
  await story.send({ type: 'email' })
  await story.report('started', START)
  await story.send({ op: 'cancel' })
  await story.report('heartbeat', { owner: 'ada', logs: 'late' })
  await story.report('heartbeat', { owner: 'bob', logs: 'other' })
  expect(await story.job()).toMatchObject({ status: 'CANCELLED', history: [{ outcome: 'cancelled', logs: ['late'] }] })
})

describe('attempts that start together', () => {
  let story
  const reportAll = (event, executions, details) => {
    for (const execution of executions) story.world.report(execution, event, details)
    return story.wait('500ms')
  }
  const leasePages = (keys) => keys.filter((key) => key[0] === TABLE.leasePage)
  let written
  beforeEach(async () => {
    story = new Scenario()
    for (let index = 0; index < 20; index++) story.world.produce('jobs', `job-${index}`, { type: 'email' })
    await story.wait('1s')
    written = await writtenDuring(story, () => reportAll('started', story.executions(), START))
  })

  test('share a row, which is rewritten only once few are left', async () => {
    expect(leasePages(written)).toHaveLength(1)
    const end = (from, to) => writtenDuring(story, () => reportAll('succeeded', story.executions().slice(from, to)))
    expect(leasePages(await end(0, 10))).toEqual([])
    expect(leasePages(await end(10, 16))).toHaveLength(2)
    await end(16, 20)
    expect(leasePages(story.world.storedKeys())).toEqual([])
  })

  test('are not taken for running by the next owner once they have ended', async () => {
    const [done, cancelled, ...rest] = story.executions()
    await reportAll('succeeded', [done])
    await story.send({ op: 'cancel' }, cancelled.job_id)
    await story.outage('1s')
    story.news()
    const abortCount = story.world.records('control').length
    await reportAll('heartbeat', [cancelled])
    expect(story.world.records('control').slice(abortCount)).toMatchObject([{ op: 'abort', token: cancelled.token }])
    expect(await story.job(done.job_id)).toMatchObject({ status: 'SUCCEEDED' })
    await reportAll('succeeded', rest)
    await story.wait('20s')
    expect(story.news()).toEqual(rest.map(() => 'run.succeeded'))
    expect((await visibleState(story)).counts).toMatchObject([{ counts: { running: 0, succeeded: 19, cancelled: 1 } }])
    expect(leasePages(story.world.storedKeys())).toEqual([])
  })

  test.each(['runs', 'has ended', 'ended before a takeover'])(
    'keep no id of a job deleted when it %s',
    async (when) => {
      const [deleted, ...rest] = story.executions()
      if (when !== 'runs') await reportAll('succeeded', [deleted])
      if (when.endsWith('takeover')) await story.outage('1s')
      // This has the page rewritten first.
      if (when.endsWith('takeover')) await story.send({ op: 'delete' }, rest.pop().job_id)
      await story.send({ op: 'delete' }, deleted.job_id)
      const [page, ...others] = [...story.server.disks[0].rows].filter(([key]) => key[0] === TABLE.leasePage)
      const jobIds = LEASE_PAGE.decode(...page).leases.map(({ jobId }) => jobId)
      expect([jobIds, others]).toEqual([rest.map(({ job_id }) => job_id), []])
    },
  )
})

test("a run expires although the start of its job's earlier run has not touched the head", async () => {
  const story = new Scenario()
  await story.send({ type: 'email', every: '2s', start_at: at('1s'), max_runs: 2, expire_after: '10s' })
  await story.until('4s')
  await story.report('started', {}, story.executions()[0])
  story.news()
  await story.until('21s')
  expect(story.events().filter(({ event }) => event === 'run.skipped')).toMatchObject([{ scheduled_time: at('3s') }])
})

test('a cancel that arrives with the success takes the success through the rules', async () => {
  const story = new Scenario()
  await story.send({ type: 'email' })
  await story.send({ op: 'cancel' })
  await succeed(story)
  expect(story.news()).toEqual(['job.scheduled', 'run.queued', 'run.cancelled', 'job.cancelled'])
})

test('a job whose old run is retried while its new one waits is not finished by the new one alone', async () => {
  const story = new Scenario()
  await story.send({ type: 'email' })
  await story.send({ type: 'email', run_at: at('2s') })
  await story.send({ op: 'retry' })
  await story.until('2s')
  await succeed(story)
  expect(story.events().at(-1)).toMatchObject({ event: 'run.succeeded', status: 'QUEUED' })
})

test('a success leaves no audit behind, and expires with its job', async () => {
  const story = new Scenario({ retentionMs: 5000 })
  await story.send({ type: 'email' })
  await succeed(story)
  await story.wait('6s')
  expect(tablesOf(story.world.storedKeys())).toBe('GHI')
})

test('a run that no worker has taken keeps its audit', async () => {
  const story = new Scenario({ runRetentionMs: 5000 })
  story.world.produce('jobs', 'untaken', { type: 'email', run_at: at('1s') })
  await story.send({ type: 'email', run_at: at('1s') })
  await story.until('1s')
  await succeed(story)
  await story.wait('6s')
  expect(story.executions().map(({ job_id }) => job_id)).toEqual(['untaken', 'job', 'untaken'])
})

test('a recurring job with no worker does not rewrite its open runs at each occurrence', async () => {
  const story = new Scenario()
  await story.send({ type: 'email', every: '1s' })
  await story.until('80s')
  const before = changelogOf(story).length
  await story.until('120s')
  const heads = changelogOf(story)
    .slice(before)
    .filter(({ key }) => /^[jq]/.test(key))
  expect(heads.reduce((sum, { value }) => sum + value.length, 0) / 40).toBeLessThan(450)
  await story.report('succeeded', {}, story.executions()[3])
  await story.outage('1s')
  await story.send({ op: 'cancel' })
  await story.wait('1s')
  const ended = story.events().filter(({ event }) => ['run.succeeded', 'run.cancelled'].includes(event))
  const endedTimes = ended.map(({ scheduled_time }) => scheduled_time)
  expect(endedTimes).toEqual(expect.arrayContaining(story.executions().map(({ scheduled_time }) => scheduled_time)))
  expect(tablesOf(story.world.storedKeys())).not.toContain('q')
})
