import { ok, problemOf } from '../answers'
import { answerCluster, ownReport, reportOf } from '../cluster/cluster'
import { ownForwarding } from '../cluster/forwarding'
import { listOf, objectOf, ref, text } from '../schemas'
import { answerStats, ownStats } from '../stats/stats'
import { answerStatus, listWorkers } from '../status/status'
import { ownPart, reading, type Route, withBackend } from './route'

export const HEALTH_ROUTES: Route[] = [
  {
    method: 'GET',
    path: '/stats',
    operation: reading('getStats', 'Counts, throughput, and how late recent dispatches were', ref('Stats'), [503]),
    answer: withBackend(answerStats),
  },
  {
    method: 'GET',
    path: '/cluster',
    operation: reading('getCluster', 'The servers, and who has each shard', ref('Cluster'), [503]),
    answer: withBackend(answerCluster),
  },
  {
    method: 'GET',
    path: '/healthz',
    needs: 'nothing',
    operation: reading('getHealth', 'Whether the process is alive', objectOf({ status: text }), []),
    answer: () => ok({ status: 'alive' }),
  },
  {
    method: 'GET',
    path: '/readyz',
    needs: 'nothing',
    operation: reading('getReadiness', 'Whether it has restored its shards', objectOf({ status: text }), [503]),
    answer: ({ backend }) =>
      backend?.ownership.isReady
        ? ok({ status: 'ready' })
        : problemOf({ code: 'not_ready', detail: 'this server has not restored its shards yet' }),
  },
  {
    method: 'GET',
    path: '/status',
    operation: reading('getStatus', 'What is wrong, in plain words', ref('Status'), []),
    answer: ({ backend, names }) => answerStatus(backend, names),
  },
  {
    method: 'GET',
    path: '/workers',
    operation: reading(
      'listWorkers',
      "Each type's workers, and their lag",
      objectOf({ types: listOf(ref('Workers')) }),
      [503],
    ),
    answer: withBackend(listWorkers),
  },
  {
    method: 'GET',
    path: '/metrics',
    operation: reading('getMetrics', "This server's metrics, for Prometheus", text, [], 'text/plain'),
    async answer({ backend, metrics }) {
      const state = backend && {
        report: reportOf(backend),
        config: backend.config,
        standbyCount: backend.ownership.standbyCount,
      }
      return { status: 200, headers: { 'content-type': metrics.contentType }, body: await metrics.render(state) }
    },
  },
  ownPart('stats', ownStats),
  ownPart('report', ownReport),
  ownPart('forwarding', ownForwarding),
]
