import { DEFAULT_TYPE_CONFIG } from '../../src/model/live-config'
import { DEFAULT_SERVER_SETTINGS } from '../../src/model/server-settings'
import { noCounts, noFlow } from '../../src/model/stats'
import { Names } from '../../src/protocol/names'
import { diagnose } from '../../src/server/health/diagnosis'

const NO_LAG = { offsets: 0, ageMs: 0, openTransactionMs: 0 }
const VITALS = {
  watermarkLagMs: 900,
  commandLag: NO_LAG,
  reportLag: NO_LAG,
  forwarding: { blocked: [], servingMs: 60_000 },
  counts: [],
  calendarCounts: [],
  pacing: [],
  flows: [],
}
const OVERDUE = { jobId: 'late', type: 'a', scheduledTime: 0, reason: 'paused' }
const BLOCKED = [{ type: 'a', topic: 'out', error: 'it does not exist' }]

const countsOf = (type, counts) => ({ type, counts: { ...noCounts(), ...counts } })
const viewOf = (type, lag, workers = [{}]) => ({
  type,
  lag,
  workers,
  waiting_since: lag > 0 ? new Date().toISOString() : null,
})
const THREE_QUEUED = { counts: [countsOf('a', { queued: 3 })] }

function diagnoseWith({ vitals, shard, report, ...facts }) {
  const health = {
    role: 'owner',
    trouble: null,
    restore: null,
    blocked: [],
    setAside: [],
    vitals: { ...VITALS, ...vitals },
    ...shard,
  }
  return diagnose({
    names: new Names(),
    now: Date.now(),
    servers: [
      { url: 'here', report: { clockSkewMs: 0, kafkaError: null, setup: { faults: {} }, shards: [health], ...report } },
    ],
    owners: ['here'],
    standbyCount: 0,
    config: new Map(),
    workers: [],
    refusals: { items: [], positions: null },
    serverSettings: DEFAULT_SERVER_SETTINGS,
    topics: { topics: [], brokerCount: 3, compactionLagMs: 604_800_000 },
    ...facts,
  })
}

const findingsWith = (facts) => diagnoseWith(facts).map(({ severity, message }) => `${severity}: ${message}`)

test.each([
  [{}, []],
  [
    { vitals: { pacing: [{ type: 'a', stuckKeys: { count: 5, names: ['acme'] } }] } },
    ['warning: A failed run has held 5 keys of the type a for over 1m, such as "acme".'],
  ],
  [{ vitals: { watermarkLagMs: 12_000 } }, ['warning: Shard 0 is up to 12s behind with dispatch.']],
  [{ vitals: { watermarkLagMs: 61_000 } }, ['error: Shard 0 is up to 1m1s behind with dispatch.']],
  [
    { vitals: { watermarkLagMs: 61_000 }, shard: { blocked: BLOCKED } },
    ['error: Jobs of the type a cannot be published to out: it does not exist.'],
  ],
  [
    { shard: { vitals: null, restore: { share: 0.426 } } },
    ['error: Shard 0 is being restored; the slowest is at 42%.'],
  ],
  [{ shard: { vitals: null, trouble: 'the disk is full' } }, ['error: Shard 0 is held up (the disk is full).']],
  [{ shard: { vitals: null }, report: { kafkaError: 'refused' } }, ['error: Kafka is not answering: refused.']],
  [
    { vitals: { watermarkLagMs: 90_000 }, report: { kafkaError: 'timed out', overdue: [OVERDUE] } },
    [
      'error: Kafka is not answering: timed out.',
      'error: The job "late" is overdue. Its run of 1970-01-01T00:00:00.000Z is paused.',
    ],
  ],
  [
    {
      shard: { vitals: null },
      report: { kafkaError: 'timed out', lastVitals: [{ ...VITALS, ...THREE_QUEUED }] },
      workers: [viewOf('a', 3, [])],
    },
    ['error: Kafka is not answering: timed out.', 'error: No worker runs the type a, which has 3 runs queued.'],
  ],
  [
    { isPaused: true, report: { overdue: [OVERDUE] } },
    [
      'error: The job "late" is overdue. Its run of 1970-01-01T00:00:00.000Z waits, since the namespace is paused.',
      'warning: The namespace is paused, so no job starts.',
    ],
  ],
  [{ workers: new Error('no right') }, ['warning: The workers could not be checked: no right.']],
  [{ report: { clockSkewMs: -2000 } }, ["warning: The clock of here is 2s behind Kafka's."]],
  [{ vitals: { flows: [['a', { failed: 1, succeeded: 19 }]] } }, []],
  [
    { vitals: THREE_QUEUED, workers: [viewOf('a', 1)] },
    ['warning: Workers have taken at least 2 runs of the type a, and have sent no report for over a minute.'],
  ],
  [{ vitals: THREE_QUEUED, workers: [viewOf('a', 3)] }, []],
  [{ vitals: { ...THREE_QUEUED, flows: [['a', { ...noFlow(), dispatched: 3 }]] }, workers: [viewOf('a', 0)] }, []],
  [
    { vitals: { ...THREE_QUEUED, reportLag: { ageMs: 70_000, openTransactionMs: 0 } }, workers: [viewOf('a', 0)] },
    ['warning: Shard 0 is yet to apply results that workers sent up to 1m10s ago.'],
  ],
  [{ vitals: { reportLag: { ageMs: 9000, openTransactionMs: 9000 } } }, []],
  [{ vitals: { ...THREE_QUEUED, forwarding: { blocked: [], servingMs: 5000 } }, workers: [viewOf('a', 0)] }, []],
  [
    { vitals: { surveyError: 'it has no leader' } },
    ['error: Shard 0 is waiting, because not all of duewheel.jobs can be read: it has no leader.'],
  ],
  [
    { vitals: { forwarding: { blocked: [{ partition: 'jobs:2', error: 'it has no leader' }] } } },
    ['error: Records that were sent to another partition cannot be forwarded to jobs:2: it has no leader.'],
  ],
  [
    { shard: { setAside: [{ jobId: 'x', type: 'a', error: 'oops' }] } },
    ['error: The job "x" was paused, since a fault in duewheel hit it: oops.'],
  ],
])('with %j it finds %j', (facts, findings) => {
  expect(findingsWith(facts)).toEqual(findings)
})

test.each([
  ['emial', 'email', {}, true],
  ['send_email', 'sendEmail', {}, true],
  ['emails', 'email', { has_had_workers: true }, false],
  ['purge', 'merge', {}, false],
  ['image', 'merge', {}, false],
  ['mail', 'send-mail', {}, false],
  ['step2', 'step1', {}, false],
])('the type %s with no worker, beside %s, and with %j, is taken for a typo: %s', (type, other, view, isTypo) => {
  const [{ advice }] = diagnoseWith({
    vitals: { counts: [countsOf(type, { pending: 1 })] },
    workers: [
      { ...viewOf(type, 0, []), ...view },
      { ...viewOf(other, 0), has_had_workers: true },
    ],
  })
  expect(/Did you mean|--remove/.test(advice)).toBe(isTypo)
})

test('of the findings with one code, the largest comes first', () => {
  const sizes = Object.entries({ a: 2, b: 900, c: 30 })
  const findings = diagnoseWith({
    workers: sizes.map(([type]) => viewOf(type, 0, [])),
    shard: { blocked: sizes.map(([type]) => ({ ...BLOCKED[0], type })) },
    vitals: {
      counts: sizes.map(([type, size]) => countsOf(type, { queued: size, pending: size })),
      flows: sizes.map(([type, failed]) => [type, { ...noFlow(), failed }]),
      pacing: sizes.map(([type, count]) => ({ type, stuckKeys: { count, names: [] } })),
    },
  })
  for (const code of ['blocked_lane', 'no_worker', 'unreported_runs', 'key_held', 'runs_failing']) {
    const types = findings.filter((finding) => finding.code === code).map(({ type }) => type)
    expect([code, types]).toEqual([code, ['b', 'c', 'a']])
  }
})

test('a paced type with no worker is said to have its backlog, and not just the few runs that are queued', () => {
  const [{ message }] = diagnoseWith({
    vitals: { counts: [countsOf('hook', { queued: 1, pending: 2999 })] },
    workers: [viewOf('hook', 0, [])],
    config: new Map([['hook', { ...DEFAULT_TYPE_CONFIG, paced: true }]]),
  })
  expect(message).toBe('No worker runs the type hook, which has 1 run queued and 2,999 pending.')
})
