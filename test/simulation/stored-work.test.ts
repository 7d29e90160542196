import { QueuedRuns } from '../../src/shard/core/queue/queued-runs'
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

async function ask(story, question) {
  const answer = question(story.server.shards[0])
  await story.wait('100ms')
  return answer
}

/** All that a user can see, less the times and ids that depend on how the steps fell. */
async function visibleState(story) {
  const search = { statuses: ['SUCCEEDED'], type: null, prefix: '', after: '', countMax: 10, bytesMax: 1e6 }
  return {
    events: story.events().map((event) => ({ ...event, at: 0, event_id: 0 })),
    job: await story.job(),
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

afterEach(() => jest.restoreAllMocks())

test.each(Object.keys(AFTERMATHS))('a quick success is like any other, followed by %s', async (aftermath) => {
  const states = []
  for (const isQuick of [true, false]) {
    // A run that the shard does not remember takes the general path.
    if (!isQuick) jest.spyOn(QueuedRuns.prototype, 'get').mockReturnValue(undefined)
    const story = new Scenario()
    await story.send(JOB)
    await story.until('1s')
    const before = changelogOf(story).length
    await succeed(story)
    const written = tablesOf(
      changelogOf(story)
        .slice(before)
        .map(({ key }) => key),
    )
    expect([written.includes('j'), written.includes('o')]).toEqual([!isQuick, isQuick])
    await AFTERMATHS[aftermath](story)
    states.push(await visibleState(story))
  }
  expect(states[1]).toEqual(states[0])
  expect(states[1].succeeded).toMatchObject([{ job_id: 'job' }])
})

test('a cancel that arrives with the success takes the job off the quick path', async () => {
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
  expect(heads.reduce((sum, { value }) => sum + value.length, 0) / 40).toBeLessThan(400)
  await story.report('succeeded', {}, story.executions()[3])
  await story.outage('1s')
  await story.send({ op: 'cancel' })
  await story.wait('1s')
  const ended = story.events().filter(({ event }) => ['run.succeeded', 'run.cancelled'].includes(event))
  const endedTimes = ended.map(({ scheduled_time }) => scheduled_time)
  expect(endedTimes).toEqual(expect.arrayContaining(story.executions().map(({ scheduled_time }) => scheduled_time)))
  expect(tablesOf(story.world.storedKeys())).not.toContain('q')
})
