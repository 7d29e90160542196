import { allowsType } from '../../../model/access'
import type { DemandView } from '../../../model/demand'
import { NamespaceNotReady } from '../../../namespace/set-up'
import { within } from '../../../support/clock'
import type { HttpAnswer } from '../../../support/http-call'
import { described, flag, objectOf, text } from '../../../support/json-schema'
import { metricsOfTypes } from '../../../support/telemetry/metrics'
import { OlderServersRunning } from '../../migration/migrate'
import { ok, problemOf } from '../answers'
import type { Backend } from '../backend'
import { ownWatchedJobs, reportOf } from '../cluster/cluster'
import { gatherDemand } from '../demand/demand'
import { reading, type Request, type Resource } from '../route'

/** The other metrics are wanted most when a shard does not answer. */
const DEMAND_TIMEOUT_MS = 1000

function answerReadiness({ backend, startDelay, query }: Request): HttpAnswer {
  if (backend?.ownership.isSettled) return ok({ status: 'ready' })
  // The migration waits for the older servers to stop, and a rollout would stop none of them until this one is ready.
  if (!backend && startDelay instanceof OlderServersRunning && query.rollout === 'true') {
    return ok({ status: 'waiting' })
  }
  const detail = backend?.ownership.isReady
    ? 'not every shard has a warm standby yet'
    : !backend && startDelay instanceof NamespaceNotReady
      ? startDelay.message
      : 'this server has not restored its shards yet'
  return problemOf({ code: 'not_ready', detail })
}

async function answerMetrics({ backend, metrics, allowedTypes }: Request): Promise<HttpAnswer> {
  const [watchedJobs, demand] = backend ? await Promise.all([ownWatchedJobs(backend), demandOf(backend)]) : []
  const state = backend && {
    watchedJobs: watchedJobs!,
    demand: demand!,
    report: reportOf(backend),
    config: backend.config,
    standbyCount: backend.ownership.standbyCount,
    answeringPeerCount: backend.ownership.answeringPeerCount,
  }
  const body = metricsOfTypes(await metrics.render(state), (type) => allowsType(allowedTypes, type))
  return { status: 200, headers: { 'content-type': metrics.contentType }, body }
}

/** A type's limits hold for all shards together, so one server reports for all of them. */
async function demandOf(backend: Backend): Promise<ReadonlyMap<string, DemandView>> {
  const demand =
    backend.ownership.shards[0]?.role === 'owner' && (await within(DEMAND_TIMEOUT_MS, gatherDemand(backend, {})))
  return demand instanceof Map ? demand : new Map()
}

export const PROBES: Resource = {
  routes: [
    {
      method: 'GET',
      path: '/healthz',
      role: 'none',
      operation: reading('getHealth', 'Whether the process is alive', objectOf({ status: text }), []),
      answer: () => ok({ status: 'alive' }),
    },
    {
      method: 'GET',
      path: '/readyz',
      role: 'none',
      query: { rollout: described("Also ready while it waits for an earlier release's servers to stop.", flag) },
      operation: reading(
        'getReadiness',
        'Whether it has restored its shards, and every shard has had a warm standby since it started',
        objectOf({ status: text }),
        [503],
      ),
      answer: answerReadiness,
    },
    {
      method: 'GET',
      path: '/metrics',
      role: 'monitor',
      takesSomeTypes: true,
      operation: reading('getMetrics', "This server's metrics, for Prometheus", text, [], 'text/plain'),
      answer: answerMetrics,
    },
  ],
}
