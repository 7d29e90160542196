import { START } from './world'

const TIME_FIELDS = ['at', 'scheduled_time', 'next_run_at', 'run_at', 'start_at', 'end_at', 'from', 'to', 'expires_at']
const LEFT_OUT = [
  'job_id',
  'event',
  'event_id',
  'committedAt',
  'writtenAt',
  'timestamp',
  'timeout_ms',
  'timeout',
  'backoff',
]
const VIEW_FIELDS = ['status', 'waiting_for', 'child_counts', 'dependencies', 'waiters', 'payload']

/** In seconds after 09:00. */
const seconds = (time) => ((time - START) / 1000).toFixed(3)

function details(record) {
  const shown = (name, value) => {
    if (TIME_FIELDS.includes(name) && typeof value === 'number') return seconds(value)
    return typeof value === 'object' ? (value.id ?? JSON.stringify(value)) : value
  }
  return Object.entries(record ?? {})
    .filter(([name, value]) => value !== undefined && !LEFT_OUT.includes(name))
    .map(([name, value]) => `${name}=${value === null ? null : shown(name, value)}`)
    .join(' ')
}

/** A line for all that happened to the jobs whose ids have one of these texts in them, in order of time. */
export function storyOf({ commands, followUps, executions, events, reads, bulks, redrives, pacing }, texts) {
  const lines = []
  const add = (time, jobId, text) => {
    if (!jobId || texts.some((part) => jobId.includes(part))) lines.push([time, `${jobId.padEnd(20)} ${text}`])
  }
  const commandText = ({ op = 'upsert', commandId, fields, payload }) =>
    `${op} ${details({ id: commandId, ...fields, payload })}`
  for (const command of commands) add(command.sentAt, command.jobId, `> ${commandText(command)}`)
  for (const { id, op, filter, undoes, createdAt } of bulks) {
    add(createdAt, '', `> ${id} ${op} ${details({ ...filter, undoes })}`)
  }
  for (const { id, createdAt, filter } of redrives) add(createdAt, '', `> ${id} ${details(filter)}`)
  for (const event of events) {
    const followUp = followUps.find(({ commandId }) => commandId === event.command_id)
    if (followUp) add(event.committedAt, event.job_id, `> from ${followUp.sentBy} ${commandText(followUp)}`)
    add(
      event.committedAt,
      event.job_id,
      `${event.event} ${details({ ...event, follow_ups: event.follow_ups?.length })}`,
    )
  }
  for (const execution of executions) add(execution.committedAt, execution.job_id, `execution ${details(execution)}`)
  for (const { jobId, sentAt, outcome } of reads) {
    const view = outcome?.job && details(Object.fromEntries(VIEW_FIELDS.map((name) => [name, outcome.job[name]])))
    add(sentAt, jobId, `read ${outcome ? (view ?? 'no job') : 'no answer'}`)
  }
  lines.sort(([left], [right]) => left - right)
  return [`limits for each key: ${JSON.stringify(pacing)}`, ...lines.map(([time, text]) => `${seconds(time)} ${text}`)]
}

/** Shows the times in a finding as a story does. */
export const withShortTimes = (finding) => finding.replace(/\b\d{13}\b/g, (time) => seconds(Number(time)))
