// What is wrong with a namespace, in plain words. It is a pure function of the facts.
import type { Finding } from '../../model/overview'
import { MINUTE_MS, roughDuration, SECOND_MS } from '../../model/time/duration'
import type { ShardHealth } from '../../shard/health'
import { counted } from '../../support/plural'
import { stuckDependencies } from './dependency-checks'
import { overdueRuns } from './overdue-checks'
import { countsByType, type Facts, largestFirst, ownersHealth, shardsAre, shardsBy, worstOf } from './facts'
import { commandLag, forwarding, openTransactions, reportLag, unreadableCommands } from './input-checks'
import {
  failures,
  misreadZones,
  setAsideJobs,
  stuckKeys,
  unreportedRuns,
  unusableCalendars,
  unusedLeads,
  workers,
} from './job-checks'
import { forbiddenFollowUps, rejectedCommands } from './refusal-checks'

const LATE_MS = { warning: 10 * SECOND_MS, error: MINUTE_MS }
const SKEW_MS = { warning: SECOND_MS, error: MINUTE_MS }
/** Drift in these settings can lose records. */
const VITAL_SETTINGS =
  /^(cleanup\.policy|.*retention\..*|min\.compaction\.lag\.ms|replicas|min\.insync\.replicas|unclean\..*)$/

const CHECKS = [
  kafka,
  servers,
  access,
  owners,
  blockedLanes,
  openTransactions,
  unreadableCommands,
  forwarding,
  setAsideJobs,
  workers,
  unreportedRuns,
  unusedLeads,
  stuckKeys,
  unusableCalendars,
  stuckDependencies,
  forbiddenFollowUps,
  overdueRuns,
  failures,
  rejectedCommands,
  commandLag,
  reportLag,
  lateDispatch,
  misreadZones,
  clocks,
  topics,
  standbys,
]

/** While no server can reach Kafka, these would only report the consequences. The others say what was last known. */
const UPSET_BY_KAFKA = new Set([
  owners,
  blockedLanes,
  openTransactions,
  forwarding,
  unreportedRuns,
  commandLag,
  reportLag,
  lateDispatch,
  standbys,
])

/** Errors come first, and causes before their effects. Of those with one code, the largest comes first. */
export function diagnose(facts: Facts): Finding[] {
  const isCutOff = facts.servers.every(({ report }) => !report || report.kafkaError)
  const findings = CHECKS.filter((check) => !isCutOff || !UPSET_BY_KAFKA.has(check)).flatMap((check) => [
    ...check(facts),
  ])
  return findings.sort((left, right) => Number(right.severity === 'error') - Number(left.severity === 'error'))
}

export function kafkaUnreachable(cause: string): Finding {
  return {
    severity: 'error',
    code: 'kafka_unreachable',
    message: `Kafka is not answering: ${cause}.`,
    advice:
      "Check the brokers, the network and the servers' ACLs. Nothing is lost, and work goes on when it is back. Other findings are as last known.",
  }
}

function* kafka({ servers, workers, topics, refusals, outdated }: Facts): Generator<Finding> {
  const cutOff = servers.find(({ report }) => report?.kafkaError)
  if (cutOff) {
    yield kafkaUnreachable(`${cutOff.report!.kafkaError}${servers.length > 1 ? `, says ${cutOff.url}` : ''}`)
    return
  }
  for (const [subject, inspection] of Object.entries({ workers, topics, 'refused commands': refusals })) {
    const failure = inspection instanceof Error ? inspection : outdated?.[subject]
    if (!failure) continue
    const caveat = failure === inspection ? '' : ' What is said of them is from the last check.'
    const message = `The ${subject} could not be checked: ${failure.message}.${caveat}`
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
      advice: 'If it has died, its shards move within seconds. If not, check its --advertise and its certificate.',
    }
  }
}

function* access({ servers }: Facts): Generator<Finding> {
  for (const { url, report } of servers) {
    const { file, issuer } = report?.setup.faults ?? {}
    if (file) {
      const message = `The server at ${url} has refused its access file: ${file}${file.endsWith('?') ? '' : '.'}`
      const advice = 'Correct the file. Until then its last good version counts, and the server cannot be restarted.'
      yield { severity: 'error', code: 'access_file_refused', message, advice }
    }
    if (issuer) {
      const message = `Nobody can sign in at ${url}: ${issuer}.`
      const advice = "Check the issuer, and the server's way to it. The access file's tokens still work."
      yield { severity: 'warning', code: 'issuer_unreachable', message, advice }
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
  const withoutStandby = [...facts.owners.keys()].filter((shard) => !hasStandby(shard))
  if (facts.standbyCount === 0 || withoutStandby.length === 0) return
  yield {
    severity: 'warning',
    code: 'no_standby',
    message: `${shardsAre(withoutStandby)} without a warm standby.`,
    advice:
      facts.servers.length === 1
        ? 'Start a second server, so that jobs stay on time when this one stops; or say --standbys 0.'
        : 'Wait until the standbys have caught up before you stop a server.',
  }
}

function* blockedLanes(facts: Facts): Generator<Finding> {
  const blocked = ownersHealth(facts).flatMap((health) => health?.blocked ?? [])
  const byType = countsByType(facts)
  const lanes = new Map(blocked.map((lane) => [`${lane.type} ${lane.topic}`, lane]))
  for (const [, { type, topic, error }] of largestFirst(lanes, ({ type }) => byType.get(type)?.pending ?? 0)) {
    const remedy =
      topic === facts.names.run(type)
        ? 'Check the brokers, and that the servers may create and write that topic.'
        : "Check that the topic exists, that the servers' --allow-target names it, and that they may write to it."
    yield {
      severity: 'error',
      code: 'blocked_lane',
      type,
      message: `Jobs of the type ${type} cannot be published to ${topic}: ${error}.`,
      advice: `${remedy} They try again at least every 30 seconds.`,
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
    advice:
      'Unless commands are held up too, more is due than the servers can dispatch: add servers, or give jobs a spread.',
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

function* topics({ topics: inspection }: Facts): Generator<Finding> {
  if (inspection instanceof Error) return
  const unsafe = (severity: Finding['severity'], message: string, advice: string): Finding => ({
    severity,
    code: 'unsafe_topic',
    message,
    advice,
  })
  for (const { topic, exists, drift } of inspection.topics) {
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
  if (inspection.brokerCount < 3) {
    const message = `Kafka has only ${counted(inspection.brokerCount, 'broker')}, so losing one can lose jobs.`
    yield unsafe('warning', message, 'That will do for development. In production, run three.')
  }
}
