// What is wrong with one type of job, or with one job.
import { DEFAULT_TYPE_CONFIG, STUCK_KEY_MS } from '../../model/live-config'
import type { Finding, WorkersView } from '../../model/overview'
import { type Counts, sumByKey } from '../../model/stats'
import { MINUTE_MS, roughDuration } from '../../model/time/duration'
import { isPaced } from '../../model/type-settings'
import { HOLDS_DECLARATION } from '../../namespace/worker-declarations'
import { counted } from '../../support/plural'
import { isOneSlipApart } from '../../support/spelling'
import { countsByType, type Facts, largestFirst, ownersHealth, vitalsOf } from './facts'

const WORKER_WAIT_WARNING_MS = MINUTE_MS
const REPORT_DELAY_MS = 5000
const FAILING_SHARE = 0.05
/** A bug in a producer can make up a thousand types. */
const IDLE_TYPES_NAMED_MAX = 20

export function* workers(facts: Facts): Generator<Finding> {
  // Workers are then meant to be idle.
  if (facts.isPaused) {
    const message = 'The namespace is paused, so no job starts.'
    yield { severity: 'warning', code: 'namespace_paused', message, advice: 'duewheel namespace --resume' }
    return
  }
  const byType = countsByType(facts)
  const views = new Map(facts.workers instanceof Error ? [] : facts.workers.map((view) => [view.type, view]))
  // A type is surely real if a worker has ever run it, or if an operator has given it settings.
  const knownTypes = [...new Set([...views.keys(), ...byType.keys()])].filter((type) => {
    const { running = 0, succeeded = 0 } = byType.get(type) ?? {}
    return (
      views.get(type)?.has_had_workers === true ||
      running + succeeded > 0 ||
      (facts.config.has(type) && !facts.config.get(type)!.wasRemoved)
    )
  })
  let idleCount = 0
  for (const [type, counts] of largestFirst(byType, ({ queued, pending }) => queued || pending)) {
    const finding = checkType(facts, type, counts, views.get(type), knownTypes)
    const isIdle = finding?.code === 'no_worker' && finding.severity === 'warning'
    if (finding && (!isIdle || ++idleCount <= IDLE_TYPES_NAMED_MAX)) yield { ...finding, type }
  }
  if (idleCount <= IDLE_TYPES_NAMED_MAX) return
  yield {
    severity: 'warning',
    code: 'no_worker',
    message: `No worker runs ${counted(idleCount - IDLE_TYPES_NAMED_MAX, 'more type')} with pending runs.`,
    advice: '"duewheel types" lists them, and "duewheel types TYPE --remove --cancel-jobs" removes one.',
  }
}

function checkType(
  { config, names, now }: Facts,
  type: string,
  { queued, pending }: Pick<Counts, 'queued' | 'pending'>,
  view: WorkersView | undefined,
  knownTypes: string[],
): Finding | null {
  const { isPaused, rate, concurrency } = config.get(type) ?? DEFAULT_TYPE_CONFIG
  const waitMs = view?.waiting_since && queued > 0 ? now - Date.parse(view.waiting_since) : 0
  // A paced type queues only a few runs, however long its backlog is.
  const backlog = isPaced(config.get(type)) && pending > 0 ? ` and ${pending.toLocaleString('en-US')} pending` : ''
  const queuedRuns = `${counted(queued, 'run')} queued${backlog}`
  if (isPaused) {
    const message = `The type ${type} is paused, with ${counted(queued + pending, 'run')} to come.`
    return { severity: 'warning', code: 'type_paused', message, advice: `duewheel types ${type} --resume` }
  }
  if (view?.workers.length === 0 && queued + pending > 0) {
    const meant = knownTypes.includes(type) ? undefined : knownTypes.find((known) => looksLikeTypo(type, known))
    const typo = meant
      ? `Did you mean ${meant}? Then run "duewheel types ${type} --move-to ${meant} --remove", or use the type's page in the dashboard. `
      : ''
    return {
      severity: queued > 0 ? 'error' : 'warning',
      code: 'no_worker',
      message: `No worker runs the type ${type}, which has ${queued > 0 ? queuedRuns : `${counted(pending, 'run')} pending`}.`,
      advice: `${typo}${meant ? 'If not, start a worker' : 'Start one'} that has a handler for it. In another language, it claims from /work/${type}/claim, or joins the group ${names.workerGroup(type)}.`,
    }
  }
  if (waitMs < WORKER_WAIT_WARNING_MS) return null
  return {
    severity: 'warning',
    code: 'workers_behind',
    message: `The workers of the type ${type} are ${roughDuration(waitMs)} behind, with ${queuedRuns}.`,
    advice:
      (rate ?? concurrency)
        ? 'The type has a limit: raise it, if it is too low.'
        : 'Add workers, or raise their --concurrency.',
  }
}

/** Real types often have similar names, such as `merge` and `purge`, `mail` and `send-mail`, or `step1` and `step2`. */
function looksLikeTypo(written: string, known: string): boolean {
  const digitsOf = (name: string): string => name.replace(/\D/g, '')
  const lettersOf = (name: string): string => name.toLowerCase().replace(/[^a-z]/g, '')
  if (digitsOf(written) !== digitsOf(known)) return false
  return lettersOf(written) === lettersOf(known) || isOneSlipApart(lettersOf(written), lettersOf(known))
}

export function* unusedLeads({ workers, config }: Facts): Generator<Finding> {
  for (const { type, workers: members } of workers instanceof Error ? [] : workers) {
    if (config.get(type)?.leadMs && isPaced(config.get(type))) {
      const message = `The lead of the type ${type} is not used, because the type is paced.`
      yield { severity: 'warning', code: 'lead_unused', type, message, advice: `duewheel types ${type} --lead none` }
      continue
    }
    const others = members.filter(({ holds }) => holds === false)
    if (!config.get(type)?.leadMs || others.length === 0) continue
    yield {
      severity: 'warning',
      code: 'lead_unused',
      type,
      message: `The lead of the type ${type} is not used, because of ${counted(others.length, 'worker')} that would start executions early, such as ${JSON.stringify(others[0]!.client_id)} on ${others[0]!.host}.`,
      advice: `Upgrade those workers. One in another language must wait for not_before, and have ${HOLDS_DECLARATION} in its client.id.`,
    }
  }
}

export function* stuckKeys(facts: Facts): Generator<Finding> {
  const parts = vitalsOf(facts).flatMap((vitals) => vitals?.pacing.filter(({ stuckKeys }) => stuckKeys.count > 0) ?? [])
  const counts = sumByKey(parts.map(({ type, stuckKeys: { count } }) => [type, { count }] as const))
  for (const [type, { count }] of largestFirst(counts, ({ count }) => count)) {
    const names = parts
      .flatMap((part) => (part.type === type ? part.stuckKeys.names : []))
      .slice(0, 3)
      .map((name) => JSON.stringify(name))
    const examples = names.length === 0 ? '' : `${names.length < count ? ', such as' : ':'} ${names.join(', ')}`
    yield {
      severity: 'warning',
      code: 'key_held',
      type,
      message: `A failed run has held ${counted(count, 'key')} of the type ${type} for over ${roughDuration(STUCK_KEY_MS)}${examples}.`,
      advice: `"duewheel keys ${type}" names each run. Retry it, or dismiss it to let the key's next job go.`,
    }
  }
}

export function* unusableCalendars(facts: Facts): Generator<Finding> {
  const counts = vitalsOf(facts).flatMap((vitals) => vitals?.calendarCounts ?? [])
  const byName = sumByKey(counts.map(({ name, ...count }) => [name, count] as const))
  for (const [name, { jobs, zonelessJobs }] of largestFirst(byName, ({ jobs }) => jobs)) {
    const calendar = facts.calendars.get(name)
    // Such a job arrived while the calendar was being edited, or an update gave a job of an earlier release a new time.
    if (calendar?.needsJobZone && zonelessJobs > 0) {
      yield {
        severity: 'error',
        code: 'calendar_unusable',
        message: `The calendar ${name} has hours and no time zone, so it is read in UTC for ${counted(zonelessJobs, 'job')} with no zone either.`,
        advice: 'Give the calendar a timezone, or give one to each of those jobs.',
      }
    }
    if (calendar?.hoursIn('UTC').periodFrom(facts.now)) continue
    yield {
      severity: 'error',
      code: 'calendar_unusable',
      message: `The calendar ${name} ${calendar ? 'never opens again' : 'does not exist'}, which holds back ${counted(jobs, 'job')}.`,
      advice: `Save it with "duewheel calendars ${name}", and their runs go on. Or give the jobs another calendar.`,
    }
  }
}

export function* failures(facts: Facts): Generator<Finding> {
  const flows = sumByKey(vitalsOf(facts).flatMap((vitals) => vitals?.flows ?? []))
  for (const [type, { failed, succeeded }] of largestFirst(flows, ({ failed }) => failed)) {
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

/**
 * A queued run is either still on its topic, and so in its group's lag, or was taken by a worker that has not reported.
 * Runs that were dispatched or ended in the last minute are left out, since their reports may be on their way.
 */
export function* unreportedRuns(facts: Facts): Generator<Finding> {
  const vitals = vitalsOf(facts)
  // A shard that has served for less than a minute does not know what was dispatched in the last minute.
  const hasAllReports = vitals.every(
    (shard) => shard && shard.forwarding.servingMs >= MINUTE_MS && shard.reportLag.ageMs < REPORT_DELAY_MS,
  )
  if (facts.workers instanceof Error || !hasAllReports) return
  const flows = sumByKey(vitals.flatMap((shard) => shard?.flows ?? []))
  const byType = countsByType(facts)
  const unreported = facts.workers.map(({ type, lag: offsets, waiting_since }): [string, number] => {
    // With no execution waiting, what is left of the lag is transactions' markers.
    const lag = waiting_since === null ? 0 : offsets
    const { dispatched = 0, succeeded = 0 } = flows.get(type) ?? {}
    return [type, (byType.get(type)?.queued ?? 0) - lag - dispatched - succeeded]
  })
  for (const [type, count] of largestFirst(unreported, (count) => count)) {
    if (count <= 0) continue
    yield {
      severity: 'warning',
      code: 'unreported_runs',
      type,
      message: `Workers have taken at least ${counted(count, 'run')} of the type ${type}, and have sent no report for over a minute.`,
      advice: `A worker must send attempt.started, or a result, before it commits an offset. To run such a job now, find it with "duewheel list --type ${type} --status queued", and then cancel and retry it.`,
    }
  }
}

export function* setAsideJobs(facts: Facts): Generator<Finding> {
  for (const { jobId, type, error } of ownersHealth(facts).flatMap((health) => health?.setAside ?? [])) {
    yield {
      severity: 'error',
      code: 'job_set_aside',
      type,
      message: `The job ${JSON.stringify(jobId)} was paused, since a fault in duewheel hit it: ${error}.`,
      advice: "Report the stack in its server's log as a bug. Then correct the job and resume it, or cancel it.",
    }
  }
}

export function* misreadZones({ servers }: Facts): Generator<Finding> {
  for (const { jobId, type, misreading } of servers.flatMap(({ report }) => report?.misreadZones ?? [])) {
    yield {
      severity: 'warning',
      code: 'misread_timezone',
      type,
      message: `The job ${JSON.stringify(jobId)} may run at other times than were meant. Its time zone ${misreading}.`,
      advice: 'It keeps its times until you update its timezone. A one-off job needs its run_at again too.',
    }
  }
}
