import { shardOf } from '../../src/protocol/partition'
import { Scenario } from './scenario'

const SHARDS = 2
const idsOf = (prefix, length) => Array.from({ length }, (_, index) => `${prefix}-${index}`)

describe.each([
  ['their own partitions', (jobId) => shardOf(jobId, SHARDS)],
  ['other partitions', (jobId) => 1 - shardOf(jobId, SHARDS)],
])('commands on %s of a jobs topic that was made anew', (_, partitionOf) => {
  test.each([
    ['is down', true, 40],
    ['runs', false, 40],
    ['runs, though the topic stays shorter than it was', false, 4],
  ])('are each applied once, if that happened while the server %s', async (_, isDown, count) => {
    const story = new Scenario({ shardCount: SHARDS })
    const { world, server } = story
    const send = (jobId, command) => world.produce('jobs', jobId, command, partitionOf(jobId))
    const jobIds = idsOf('job', 10)
    for (const jobId of jobIds) {
      send(jobId, { type: 'email', every: '1d', start_at: '2100-01-01T00:00:00Z', overlap: 'allow' })
    }
    await story.wait('1s')

    if (isDown) server.crash()
    world.broker.topics.delete('sim.jobs')
    world.broker.createTopic('sim.jobs', SHARDS)
    const newIds = idsOf('new', count)
    send('job-0', { op: 'trigger' })
    for (const jobId of newIds) send(jobId, { type: 'email' })
    if (isDown) server.start()
    await story.wait('5s')
    server.crash()
    server.start()
    await story.wait('5s')

    const dispatched = story.executions().map(({ job_id }) => job_id)
    expect(dispatched.sort()).toEqual(['job-0', ...newIds].sort())
  })
})
