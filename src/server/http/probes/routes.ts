import { objectOf, text } from '../../../support/json-schema'
import { NamespaceNotReady } from '../../../namespace/set-up'
import { ok, problemOf } from '../answers'
import { ownWatchedJobs, reportOf } from '../cluster/cluster'
import { reading, type Resource } from '../route'

export const PROBES: Resource = {
  routes: [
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
      answer: ({ backend, startDelay }) =>
        backend?.ownership.isReady
          ? ok({ status: 'ready' })
          : problemOf({
              code: 'not_ready',
              detail:
                !backend && startDelay instanceof NamespaceNotReady
                  ? startDelay.message
                  : 'this server has not restored its shards yet',
            }),
    },
    {
      method: 'GET',
      path: '/metrics',
      operation: reading('getMetrics', "This server's metrics, for Prometheus", text, [], 'text/plain'),
      async answer({ backend, metrics }) {
        const state = backend && {
          watchedJobs: await ownWatchedJobs(backend),
          report: reportOf(backend),
          config: backend.config,
          standbyCount: backend.ownership.standbyCount,
          answeringPeerCount: backend.ownership.answeringPeerCount,
        }
        return { status: 200, headers: { 'content-type': metrics.contentType }, body: await metrics.render(state) }
      },
    },
  ],
}
