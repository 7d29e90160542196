import type { Finding, StatusView } from '../../../model/overview'
import { systemClock } from '../../../support/clock'
import type { HttpAnswer } from '../../../support/http-call'
import { messageOf } from '../../../support/logger'
import { diagnose, kafkaUnreachable } from '../../health/diagnosis'
import type { Facts } from '../../health/facts'
import { NamespaceNotReady } from '../../../namespace/set-up'
import { ok, problemOf } from '../answers'
import type { Backend } from '../backend'
import type { ServerContext } from '../route'
import { allReports } from '../cluster/cluster'

/** A probe must get its answer, even from a broker that hangs. */
const INSPECTION_TIMEOUT_MS = 4000

export async function answerStatus({ backend, startDelay, names }: ServerContext): Promise<HttpAnswer> {
  const findings = backend ? diagnose(await gatherFacts(backend)) : [findingAtStart(startDelay)]
  const isHealthy = findings.every(({ severity }) => severity !== 'error')
  return ok({ ok: isHealthy, namespace: names.namespace, findings } satisfies StatusView)
}

function findingAtStart(delay: Error | null): Finding {
  if (delay && !(delay instanceof NamespaceNotReady)) return kafkaUnreachable(delay.message)
  return {
    severity: 'error',
    code: 'no_owner',
    message: `This server is still starting${delay ? `: ${delay.message}` : ''}.`,
    advice: delay?.advice ?? "If it lasts, see the server's log.",
  }
}

export async function listWorkers({ inspector }: Backend): Promise<HttpAnswer> {
  const types = await withTimeout(inspector.workers())
  return types instanceof Error ? problemOf({ code: 'not_ready', detail: types.message }) : ok({ types })
}

async function gatherFacts(backend: Backend): Promise<Facts> {
  const { ownership, inspector, clockWatch, names, config } = backend
  const [servers, workers, topics, refusals] = await Promise.all([
    clockWatch.refresh().then(() => allReports(backend)),
    withTimeout(inspector.workers()),
    withTimeout(inspector.topics()),
    withTimeout(backend.rejectedTopic.recent()),
  ])
  const owners = ownership.shards.map((_, shard) => ownership.ownerUrl(shard))
  const { standbyCount } = ownership
  return {
    names,
    now: Date.now(),
    servers,
    owners,
    standbyCount,
    isPaused: config.pause.isPaused,
    config: config.types,
    calendars: config.calendars.byName,
    serverSettings: config.serverSettings,
    workers,
    topics,
    refusals,
  }
}

function withTimeout<Answer>(inspection: Promise<Answer>): Promise<Answer | Error> {
  return new Promise((resolve) => {
    const cancel = systemClock.after(INSPECTION_TIMEOUT_MS, () => resolve(new Error('Kafka did not answer in time')))
    void inspection.then(resolve, (error: unknown) => resolve(new Error(messageOf(error)))).finally(cancel)
  })
}
