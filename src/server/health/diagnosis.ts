import { NO_CONTROLS, type TypeControls } from '../../model/controls'
import type { Finding, WorkersView } from '../../model/overview'
import { type Counts, sumByKey } from '../../model/stats'
import type { Names } from '../../protocol/names'
import { counted } from '../../model/words'
import { DAY_MS, MINUTE_MS, roughDuration, SECOND_MS } from '../../schedule/duration'
import type { ShardHealth, Vitals } from '../../shard/health'
import type { TopicSurvey } from './surveyor'

// What is wrong with a namespace, in plain words. It is a pure function of the facts.

/** What a server says about itself. */
export interface ServerReport {
  version: string
  clockSkewMs: number | null
  kafkaError: string | null
  shards: ShardHealth[]
}

export interface Facts {
  names: Names
  now: number
  /** A report is null if its server did not answer. */
  servers: { url: string; report: ServerReport | null }[]
  /** Each shard's, by the group's word. */
  owners: (string | undefined)[]
  standbyCount: number
  controls: ReadonlyMap<string, TypeControls>
  /** An Error if Kafka would not say. */
  workers: WorkersView[] | Error
  topics: TopicSurvey | Error
}

const LATE_MS = { warning: 10 * SECOND_MS, error: MINUTE_MS }
const SKEW_MS = { warning: SECOND_MS, error: MINUTE_MS }
const COMMAND_LAG_WARNING_MS = MINUTE_MS
const WORKER_WAIT_WARNING_MS = MINUTE_MS
const FAILING_SHARE = 0.05
const DEFAULT_COMPACTION_LAG_MS = 7 * DAY_MS
/** Drift in these can lose records. */
const VITAL_SETTINGS = /^(cleanup\.policy|.*retention\..*|min\.compaction\.lag\.ms|replicas|min\.insync\.replicas)$/

const CHECKS = [
  kafka,
  servers,
  owners,
  blockedLanes,
  workers,
  failures,
  lateDispatch,
  commandLag,
  clocks,
  topics,
  standbys,
]

/** Errors come first, and causes before their effects. */
export function diagnose(facts: Facts): Finding[] {
  // With no Kafka at all, the rest would only be its effects.
  const isCutOff = facts.servers.every(({ report }) => !report || report.kafkaError)
  const findings = (isCutOff ? [kafka, servers] : CHECKS).flatMap((check) => [...check(facts)])
  return findings.sort((left, right) => Number(right.severity === 'error') - Number(left.severity === 'error'))
}

export function kafkaUnreachable(cause: string): Finding {
  return {
    severity: 'error',
    code: 'kafka_unreachable',
    message: `Kafka is not answering: ${cause}.`,
    advice: "Check the brokers, the network and the servers' ACLs. Nothing is lost, and work goes on when it is back.",
  }
}

function* kafka({ servers, workers, topics }: Facts): Generator<Finding> {
  const cutOff = servers.find(({ report }) => report?.kafkaError)
  if (cutOff) {
    yield kafkaUnreachable(`${cutOff.report!.kafkaError}${servers.length > 1 ? `, says ${cutOff.url}` : ''}`)
    return
  }
  for (const [subject, survey] of Object.entries({ workers, topics })) {
    if (!(survey instanceof Error)) continue
    const message = `The ${subject} could not be checked: ${survey.message}.`
    yield {
      severity: 'warning',
      code: 'not_checked',
      message,
      advice: "If it lasts, check the brokers and the servers' ACLs.",
    }
  }
}

function* servers({ servers }: Facts): Generator<Finding> {
  for (const { url } of servers.filter(({ report }) => !report)) {
    yield {
      severity: 'error',
      code: 'server_unreachable',
      message: `The server at ${url} does not answer this one.`,
      advice: 'If it has died, its shards move within seconds. If not, check its --advertise, token and certificate.',
    }
  }
}

function* owners(facts: Facts): Generator<Finding> {
  const stateOf = (health: ShardHealth | undefined): string | null => {
    if (health?.vitals) return null
    if (health?.trouble) return `held up (${health.trouble})`
    return health?.role === 'owner' ? 'being restored' : 'without an owner that answers'
  }
  const healths = ownersHealth(facts)
  for (const [state, shards] of shardsBy(healths, stateOf)) {
    const least = Math.min(...shards.map((shard) => healths[shard]?.restore?.share ?? Infinity))
    const progress = least < 1 ? `; the slowest is at ${Math.floor(least * 100)}%` : ''
    yield {
      severity: 'error',
      code: 'no_owner',
      message: `${shardsAre(shards)} ${state}${progress}.`,
      advice: "Their jobs wait, and are not lost. If it lasts, see the servers' logs and disks.",
    }
  }
}

function* standbys(facts: Facts): Generator<Finding> {
  const hasStandby = (shard: number): boolean =>
    facts.servers.some(({ report }) => report?.shards[shard]?.role === 'standby' && report.shards[shard].isWarm)
  const bare = [...facts.owners.keys()].filter((shard) => !hasStandby(shard))
  if (facts.standbyCount === 0 || bare.length === 0) return
  yield {
    severity: 'warning',
    code: 'no_standby',
    message: `${shardsAre(bare)} without a warm standby.`,
    advice:
      facts.servers.length === 1
        ? 'Start a second server, so that jobs stay on time when this one stops; or say --standbys 0.'
        : 'Wait until the standbys have caught up before you stop a server.',
  }
}

function* blockedLanes(facts: Facts): Generator<Finding> {
  const blocked = ownersHealth(facts).flatMap((health) => health?.blocked ?? [])
  for (const { type, topic, error } of new Map(blocked.map((lane) => [`${lane.type} ${lane.topic}`, lane])).values()) {
    yield {
      severity: 'error',
      code: 'blocked_lane',
      type,
      message: `Jobs of the type ${type} cannot be published to ${topic}: ${error}.`,
      advice: 'Create that topic, or let the servers write to it. They try again at least every 30 seconds.',
    }
  }
}

function* workers(facts: Facts): Generator<Finding> {
  const rows = vitalsOf(facts).flatMap((vitals) => vitals?.counts ?? [])
  const byType = sumByKey(rows.map(({ type, counts }): [string, Counts] => [type, counts]))
  for (const [type, { queued, pending }] of [...byType].sort(([left], [right]) => (left < right ? -1 : 1))) {
    const view = facts.workers instanceof Error ? undefined : facts.workers.find((view) => view.type === type)
    const finding = judgeType(facts, type, { queued, pending }, view)
    if (finding) yield { ...finding, type }
  }
}

function judgeType(
  { controls, names, now }: Facts,
  type: string,
  { queued, pending }: Pick<Counts, 'queued' | 'pending'>,
  view: WorkersView | undefined,
): Finding | null {
  const { isPaused, rate, concurrency } = controls.get(type) ?? NO_CONTROLS
  const waitMs = view?.waiting_since && queued > 0 ? now - Date.parse(view.waiting_since) : 0
  if (isPaused) {
    const message = `The type ${type} is paused, with ${counted(queued + pending, 'run')} to come.`
    return { severity: 'warning', code: 'type_paused', message, advice: `duewheel types ${type} --resume` }
  }
  if (view?.workers.length === 0 && queued + pending > 0) {
    return {
      severity: queued > 0 ? 'error' : 'warning',
      code: 'no_worker',
      message: `No worker runs the type ${type}, which has ${counted(queued || pending, 'run')} ${queued > 0 ? 'queued' : 'pending'}.`,
      advice: `Start one that has a handler for it. In another language, it joins the group ${names.workerGroup(type)}.`,
    }
  }
  if (waitMs < WORKER_WAIT_WARNING_MS) return null
  return {
    severity: 'warning',
    code: 'workers_behind',
    message: `The workers of the type ${type} are ${roughDuration(waitMs)} behind, with ${counted(queued, 'run')} queued.`,
    advice:
      (rate ?? concurrency)
        ? 'The type has a limit: raise it, if it is too low.'
        : 'Add workers, or raise their --concurrency.',
  }
}

function* failures(facts: Facts): Generator<Finding> {
  for (const [type, { failed, succeeded }] of sumByKey(vitalsOf(facts).flatMap((vitals) => vitals?.flows ?? []))) {
    if (failed <= FAILING_SHARE * (failed + succeeded)) continue
    yield {
      severity: 'warning',
      code: 'runs_failing',
      type,
      message: `${counted(failed, 'run')} of the type ${type} failed for good in the last minute, and ${succeeded.toLocaleString('en-US')} succeeded.`,
      advice: `duewheel dead --type ${type}`,
    }
  }
}

/** A blocked lane holds its shard's watermark back too, but has a finding of its own. */
function* lateDispatch(facts: Facts): Generator<Finding> {
  const worst = worstOf(
    facts,
    ({ watermarkLagMs }, { blocked }) => (blocked.length > 0 ? 0 : (watermarkLagMs ?? 0)),
    LATE_MS.warning,
  )
  if (!worst) return
  yield {
    severity: worst.ms >= LATE_MS.error ? 'error' : 'warning',
    code: 'late_dispatch',
    message: `${shardsAre(worst.shards)} up to ${roughDuration(worst.ms)} behind with dispatch.`,
    advice: 'More is due than the servers can dispatch: add servers, or give jobs a spread.',
  }
}

function* commandLag(facts: Facts): Generator<Finding> {
  const limitMs = (facts.topics instanceof Error ? 0 : facts.topics.compactionLagMs) || DEFAULT_COMPACTION_LAG_MS
  const worst = worstOf(facts, ({ commandLag }) => commandLag.ageMs, Math.min(COMMAND_LAG_WARNING_MS, limitMs / 2))
  if (!worst) return
  const risk = worst.ms >= limitMs / 2 ? ` Compaction may drop them once they are ${roughDuration(limitMs)} old.` : ''
  yield {
    severity: risk ? 'error' : 'warning',
    code: 'command_lag',
    message: `${shardsAre(worst.shards)} yet to apply commands that were sent up to ${roughDuration(worst.ms)} ago.${risk}`,
    advice: `Check the schema registry, the servers' load, and whether a producer has left a transaction open. To gain time, raise min.compaction.lag.ms and retention.ms of ${facts.names.jobs}.`,
  }
}

function* clocks({ servers }: Facts): Generator<Finding> {
  for (const { url, report } of servers) {
    const skewMs = report?.clockSkewMs ?? 0
    if (Math.abs(skewMs) < SKEW_MS.warning) continue
    yield {
      severity: Math.abs(skewMs) >= SKEW_MS.error ? 'error' : 'warning',
      code: 'clock_skew',
      message: `The clock of ${url} is ${roughDuration(Math.abs(skewMs))} ${skewMs > 0 ? 'ahead of' : 'behind'} Kafka's.`,
      advice: `If Kafka's is right, its jobs run that much too ${skewMs > 0 ? 'early' : 'late'}. Keep both in time with NTP.`,
    }
  }
}

function* topics({ topics: survey }: Facts): Generator<Finding> {
  if (survey instanceof Error) return
  const unsafe = (severity: Finding['severity'], message: string, advice: string): Finding => ({
    severity,
    code: 'unsafe_topic',
    message,
    advice,
  })
  for (const { topic, exists, drift } of survey.topics) {
    const faults = drift.map(({ name, actual, wanted }) => `${name}=${actual} and should have ${wanted}`)
    if (exists && faults.length === 0) continue
    yield unsafe(
      !exists || drift.some(({ name }) => VITAL_SETTINGS.test(name)) ? 'error' : 'warning',
      `The topic ${topic} ${exists ? `has ${faults.join('; ')}` : 'is missing'}.`,
      drift.some(({ name }) => name === 'replicas')
        ? 'Add replicas with kafka-reassign-partitions.'
        : 'duewheel topics apply',
    )
  }
  for (const topic of survey.uncleanTopics) {
    const message = `The topic ${topic} may get a leader that lacks its latest records.`
    yield unsafe('error', message, 'Set its unclean.leader.election.enable to false.')
  }
  if (survey.brokerCount < 3) {
    const message = `Kafka has only ${counted(survey.brokerCount, 'broker')}, so losing one can lose jobs.`
    yield unsafe('warning', message, 'That will do for development. In production, run three.')
  }
}

function ownersHealth({ owners, servers }: Facts): (ShardHealth | undefined)[] {
  return owners.map((owner, shard) => servers.find(({ url }) => url === owner)?.report?.shards[shard])
}

function vitalsOf(facts: Facts): (Vitals | null | undefined)[] {
  return ownersHealth(facts).map((health) => health?.vitals)
}

/** The shards that have come to the threshold, and how far the worst has. */
function worstOf(
  facts: Facts,
  measure: (vitals: Vitals, health: ShardHealth) => number,
  thresholdMs: number,
): { shards: number[]; ms: number } | null {
  const values = ownersHealth(facts).map((health) => (health?.vitals ? measure(health.vitals, health) : 0))
  const shards = values.flatMap((ms, shard) => (ms >= thresholdMs ? shard : []))
  return shards.length > 0 ? { shards, ms: Math.max(...values) } : null
}

function shardsBy<Item>(items: Item[], stateOf: (item: Item) => string | null): Map<string, number[]> {
  const groups = new Map<string, number[]>()
  for (const [shard, state] of items.map(stateOf).entries()) {
    if (state !== null) groups.set(state, [...(groups.get(state) ?? []), shard])
  }
  return groups
}

const SHARDS_NAMED_MAX = 6

function shardsAre(shards: number[]): string {
  if (shards.length === 1) return `Shard ${shards[0]} is`
  return shards.length > SHARDS_NAMED_MAX ? `${shards.length} shards are` : `Shards ${shards.join(', ')} are`
}
