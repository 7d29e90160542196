import { ClaimGroup } from '../../src/claiming/offset-committer'
import { RemoteWorkers } from '../../src/server/work/remote-workers'
import { WaitingClaims } from '../../src/server/work/waiting-claims'

test('a claim gets only the executions that are known to be wanted once Kafka has their starts', async () => {
  const [reports, aborts, workers] = [[], new Set(), new RemoteWorkers()]
  const reporter = {
    add: (_, { token, event }) => reports.push(`${token} ${event}`),
    flush: async () => Boolean(aborts.add('cancelled')),
  }
  const claims = new WaitingClaims(workers, reporter, { aborts, isCurrent: (shard) => shard !== 2 })
  const answer = claims.add({ worker: 'w', max: 3, waitMs: 60_000 }, new AbortController().signal)
  const executions = ['wanted', 'cancelled', 'unheard'].map((token, shard) => ({ shard, execution: { token } }))
  claims.take({ executions }, { group: new ClaimGroup() })
  expect(await answer).toEqual([executions[0]])
  expect([reports.slice(3), workers.runningCount]).toEqual([['unheard attempt.snoozed'], 1])
})
