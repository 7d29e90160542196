const { Names } = require('../../dist/protocol/names')
const { diagnose } = require('../../dist/server/health/diagnosis')

const VITALS = { watermarkLagMs: 900, commandLag: { offsets: 0, ageMs: 0 }, counts: [], flows: [] }
const BLOCKED = [{ type: 'a', topic: 'out', error: 'it does not exist' }]

function findingsWith({ vitals, shard, report, ...facts }) {
  const health = {
    role: 'owner',
    trouble: null,
    restore: null,
    blocked: [],
    vitals: { ...VITALS, ...vitals },
    ...shard,
  }
  return diagnose({
    names: new Names(),
    servers: [{ url: 'here', report: { clockSkewMs: 0, kafkaError: null, shards: [health], ...report } }],
    owners: ['here'],
    standbyCount: 0,
    controls: new Map(),
    workers: [],
    topics: { topics: [], brokerCount: 3, compactionLagMs: 604_800_000, uncleanTopics: [] },
    ...facts,
  }).map(({ severity, message }) => `${severity}: ${message}`)
}

test.each([
  [{}, []],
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
  [{ workers: new Error('no right') }, ['warning: The workers could not be checked: no right.']],
  [{ report: { clockSkewMs: -2000 } }, ["warning: The clock of here is 2s behind Kafka's."]],
  [{ vitals: { flows: [['a', { failed: 1, succeeded: 19 }]] } }, []],
])('with %j it finds %j', (facts, findings) => {
  expect(findingsWith(facts)).toEqual(findings)
})
