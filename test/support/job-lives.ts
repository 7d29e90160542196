// Replays the servers' events with the commands that they answer, so that a rule can ask what a job was at any event.
// Each event gets:
//   command    the command or follow-up that it answers
//   isRepeat   set if that command has been answered before
//   execution  for `run.queued`, unless it published a message
//   previous   the event before it in its run
//   before     the job until then, and `job` the job afterwards: see `NO_JOB`
//   mayBeForgotten  set on a `job.scheduled` that comes after the job's retention
//   isAtRest   set on a job's last event in a commit. The others can show a command half applied.

export const ENDINGS = ['run.succeeded', 'run.failed', 'run.cancelled', 'run.skipped']
export const SCHEDULE_FIELDS = ['run_at', 'delay', 'cron', 'every', 'rrule']
const LINK_FIELDS = ['after', 'parent', 'children', 'if_failed']
const RECURRENCE_FIELDS = ['overlap', 'misfire', 'max_runs', 'start_at', 'end_at']

export const runKeyOf = ({ job_id, scheduled_time }) => `${job_id}@${scheduled_time}`
export const tenantKeyOf = (jobId) => /^\{([^}]+)\}./.exec(jobId)?.[1]
export const isFinished = (status) => status === 'SUCCEEDED' || status === 'FAILED' || status === 'CANCELLED'
export const recurs = ({ cron, every, rrule }) => (cron ?? every ?? rrule) !== undefined
export const waits = ({ after, children }) => (after ?? children) !== undefined
export const isOwnFollowUp = ({ command, job_id }) => command?.sentBy === job_id
/** A sender whose role lacks the job's type must learn nothing about the job. */
export const saysNothingOfJob = ({ code, status }) => code === 'forbidden' && status === undefined
export const mayUse = (command, type) => command?.types?.includes(type) ?? true
export const gives = ({ fields }, names) => names.some((name) => fields?.[name] !== undefined)

/** Whether the event says that a command with one of these ops has changed the job. */
export function applies({ event, command }, ...ops) {
  const isChange = event === 'job.scheduled' || event === 'job.updated'
  return isChange && command !== undefined && ops.includes(command.op ?? 'upsert')
}
export const defines = (event) => applies(event, 'upsert', 'create', 'update', 'debounce')

export function groupBy(items, keyOf) {
  const groups = new Map()
  for (const item of items) {
    const key = keyOf(item)
    if (!groups.has(key)) groups.set(key, [])
    groups.get(key).push(item)
  }
  return groups
}

const NO_JOB = {
  /** The fields of its commands, as they are spelled on Kafka. */
  definition: {},
  /** All that it has had since it was created. A run that was due already keeps an earlier one. */
  definitions: [],
  payload: undefined,
  /** The time of the run that its latest definition announced. */
  plannedTime: undefined,
  isPaused: false,
  /** It finished while it was paused. That ends the pause, unless it is debounced or its own follow-up schedules it again. */
  finishedPaused: false,
  isDebounced: false,
  /** The times of the runs that were triggered. */
  triggeredTimes: [],
}

function definitionAfter(old, event) {
  const { op, fields = {} } = event.command
  const kept = op === 'update' ? { ...old } : { parent: isOwnFollowUp(event) ? old.parent : undefined }
  if (SCHEDULE_FIELDS.some((name) => fields[name] != null)) for (const name of SCHEDULE_FIELDS) delete kept[name]
  const definition = {}
  for (const [name, value] of Object.entries({ ...kept, ...fields })) if (value != null) definition[name] = value
  for (const name of recurs(definition) ? LINK_FIELDS : RECURRENCE_FIELDS) delete definition[name]
  return definition
}

function redefined(job, event) {
  const { command } = event
  const definition = definitionAfter(job.definition, event)
  const staysDebounced = command.op === 'update' && !gives(command, SCHEDULE_FIELDS) && !waits(definition)
  return {
    ...job,
    definition,
    definitions: [...job.definitions, definition],
    payload: command.payload ?? job.payload,
    plannedTime: event.scheduled_time,
    isPaused: job.isPaused || (job.finishedPaused && isOwnFollowUp(event)),
    isDebounced: command.op === 'debounce' || (job.isDebounced && staysDebounced),
  }
}

function jobAfter(before, event) {
  if (event.event === 'job.deleted' || event.status === undefined) return NO_JOB
  let job = defines(event) ? redefined(before, event) : before
  if (applies(event, 'trigger')) job = { ...job, triggeredTimes: [...job.triggeredTimes, event.scheduled_time] }
  const isFromOutside = event.command ? !isOwnFollowUp(event) : event.event === 'run.reopened'
  if (job.finishedPaused && isFromOutside) job = { ...job, finishedPaused: false }
  if (event.status === 'PAUSED') return job.isPaused ? job : { ...job, isPaused: true }
  if (event.event === 'job.resumed' || event.event === 'job.cancelled') {
    return { ...job, isPaused: false, finishedPaused: false }
  }
  const endsPause = job.isPaused && isFinished(event.status) && !job.isDebounced
  return endsPause ? { ...job, isPaused: false, finishedPaused: true } : job
}

/** Returns copies of the servers' events, with all of the above. */
export function replayJobs({ events, commands, doubtful = [], followUps = [], executions, retentionMs = Infinity }) {
  const commandsById = new Map([...doubtful, ...followUps, ...commands].map((command) => [command.commandId, command]))
  const unclaimed = groupBy(executions, runKeyOf)
  const [latestOfJob, latestOfRun, finishedAt] = [new Map(), new Map(), new Map()]
  const answered = new Set()
  return events
    .filter(({ event_id }) => event_id !== undefined)
    .map((record) => {
      const latest = latestOfJob.get(record.job_id)
      // An alert says nothing about where its run is.
      const runKey = record.event.startsWith('run.') && record.event !== 'run.overdue' ? runKeyOf(record) : undefined
      const event = {
        runKey,
        command: record.command_id && commandsById.get(record.command_id),
        isRepeat: record.command_id !== undefined && answered.has(record.command_id),
        execution: record.event === 'run.queued' ? claim(unclaimed.get(runKey) ?? [], record) : undefined,
        previous: latestOfRun.get(runKey),
        before: latest?.job ?? NO_JOB,
        job: NO_JOB,
        isAtRest: true,
        committedAt: record.at,
        ...record,
      }
      answered.add(record.command_id)
      if (saysNothingOfJob(event)) return event
      if (!isFinished(latest?.status)) finishedAt.set(event.job_id, event.at)
      const mayBeForgotten = event.event === 'job.scheduled' && event.at - finishedAt.get(event.job_id) >= retentionMs
      event.mayBeForgotten = mayBeForgotten
      event.job = jobAfter(mayBeForgotten ? { ...event.before, isPaused: false } : event.before, event)
      if (latest && latest.committedAt === event.committedAt) latest.isAtRest = false
      latestOfJob.set(event.job_id, event)
      if (runKey) latestOfRun.set(runKey, event)
      return event
    })
}

function claim(executions, { attempt, committedAt }) {
  const index = executions.findIndex((other) => other.attempt === attempt && other.committedAt === committedAt)
  return index < 0 ? undefined : executions.splice(index, 1)[0]
}

export const isTriggered = ({ job, scheduled_time }) => job.triggeredTimes.includes(scheduled_time)

/** Whether a `run.queued` is the first of a run that is new, or that was cancelled before it had any. */
export function isFirstDispatch({ previous }) {
  for (let event = previous; event; event = event.previous) if (event.event === 'run.queued') return false
  return true
}

/** The values that a field can have had for the run of a `run.queued`. */
export function valuesForRun(event, field) {
  const { definition, definitions, plannedTime } = event.job
  const isAsPlanned = event.scheduled_time === plannedTime && isFirstDispatch(event) && !event.previous
  return new Set((isAsPlanned ? [definition] : definitions).map((fields) => fields[field]))
}
