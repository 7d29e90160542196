import { allowsType } from '../../../model/access'
import type { Finding, StatusView } from '../../../model/overview'
import { fitsRejectedFilter, readerOf, type RejectedFilter } from '../../../model/rejected-command'
import { within } from '../../../support/clock'
import type { HttpAnswer } from '../../../support/http-call'
import { diagnose, kafkaUnreachable } from '../../health/diagnosis'
import type { Facts } from '../../health/facts'
import { checkProduction } from '../../health/production-checks'
import { NamespaceNotReady } from '../../../namespace/set-up'
import { ok, problemOf } from '../answers'
import type { Backend } from '../backend'
import { readSwitch } from '../query'
import { allDiskUse } from '../reshard/reshard'
import type { Request } from '../route'
import { allReports } from '../cluster/cluster'

/** A probe must get its answer, even from a broker that hangs. */
const INSPECTION_TIMEOUT_MS = 4000

/**
 * These are about the servers, or count only what the caller may read. Without a `type`, any other finding can name a job
 * or a topic of some type.
 */
const CODES_FOR_ALL: Finding['code'][] = [
  'rejected_commands',
  'kafka_unreachable',
  'server_unreachable',
  'no_owner',
  'no_standby',
  'late_dispatch',
  'command_lag',
  'report_lag',
  'open_transaction',
  'unreadable_commands',
  'namespace_paused',
  'clock_skew',
]

export async function answerStatus(request: Request): Promise<HttpAnswer> {
  const { backend, startDelay, names, query, allowedTypes } = request
  const isProduction = readSwitch(query, 'production')
  // Leaving those findings out would pass a deployment that has not been checked.
  if (isProduction && allowedTypes !== null) {
    return problemOf({ code: 'forbidden', detail: 'the production checks need the role monitor for all types' })
  }
  const all = backend ? await findingsOf(backend, isProduction, readerOf(request)) : [findingAtStart(startDelay)]
  const findings = all.filter(({ type, code }) => allowsType(allowedTypes, type) || CODES_FOR_ALL.includes(code))
  const isHealthy = findings.every(({ severity }) => severity !== 'error')
  return ok({ ok: isHealthy, namespace: names.namespace, findings } satisfies StatusView)
}

async function findingsOf(
  backend: Backend,
  isProduction: boolean,
  reader: RejectedFilter['reader'],
): Promise<Finding[]> {
  if (!isProduction) return diagnose(withRefusalsOf(reader, await gatherFacts(backend)))
  const [facts, backup, disks] = await Promise.all([
    gatherFacts(backend),
    // In an object, so that no backup is not taken for no answer.
    withTimeout(backend.inspector.backup().then((note) => ({ note }))),
    within(INSPECTION_TIMEOUT_MS, allDiskUse(backend)),
  ])
  const more = { backup: backup instanceof Error ? backup : backup.note, disks: Array.isArray(disks) ? disks : [] }
  return [...diagnose(facts), ...checkProduction({ ...facts, ...more })]
}

function withRefusalsOf(reader: RejectedFilter['reader'], facts: Facts): Facts {
  const { refusals } = facts
  if (refusals instanceof Error) return facts
  const items = refusals.items.filter((rejected) => fitsRejectedFilter({ reader }, rejected))
  return { ...facts, refusals: { ...refusals, items } }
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

export async function listWorkers(
  { inspector, config, admin, names }: Backend,
  { allowedTypes }: Request,
): Promise<HttpAnswer> {
  const types = await withTimeout(inspector.workers())
  if (types instanceof Error) return problemOf({ code: 'not_ready', detail: types.message })
  // The inspection is up to some seconds old, and can still have a type that has been removed since.
  const areGone = await Promise.all(
    types.map(async ({ type }) => config.of(type).wasRemoved && (await admin.partitionCount(names.run(type))) === null),
  )
  return ok({ types: types.filter(({ type }, index) => allowsType(allowedTypes, type) && !areGone[index]) })
}

async function gatherFacts(backend: Backend): Promise<Facts> {
  const { ownership, inspector, clockWatch, names, config } = backend
  const [servers, workers, topics, refusals] = await Promise.all([
    clockWatch.refresh().then(() => allReports(backend)),
    inspector.lastKnown.workers.ask(INSPECTION_TIMEOUT_MS, inspector.workers()),
    inspector.lastKnown.topics.ask(INSPECTION_TIMEOUT_MS, inspector.topics()),
    inspector.lastKnown.refusals.ask(INSPECTION_TIMEOUT_MS, backend.rejectedTopic.recent()),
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
    workers: workers.answer,
    topics: topics.answer,
    refusals: refusals.answer,
    outdated: { workers: workers.failure, topics: topics.failure, 'refused commands': refusals.failure },
  }
}

async function withTimeout<Answer extends object>(inspection: Promise<Answer>): Promise<Answer | Error> {
  return (await within(INSPECTION_TIMEOUT_MS, inspection)) ?? new Error('Kafka did not answer in time')
}
