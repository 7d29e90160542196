import type { JobEvent } from '../client/views'
import { stringifyExact } from '../support/exact-json'
import { printable, styled } from './output'

const COLOURS: Partial<Record<JobEvent['event'], 'green' | 'yellow' | 'red'>> = {
  'run.succeeded': 'green',
  'run.retrying': 'yellow',
  'run.skipped': 'yellow',
  'run.overdue': 'yellow',
  'run.failed': 'red',
  'command.rejected': 'red',
}

const timeOfDay = (time: Date): string => time.toLocaleTimeString('en-GB')

/** An event on one line, for people. */
export function eventLine({
  event,
  jobId,
  at = new Date(),
  attempt,
  error,
  result,
  resultDropped,
  nextRunAt,
  scheduledTime,
}: JobEvent): string {
  const when = (time: Date): string =>
    time.toDateString() === at.toDateString() ? timeOfDay(time) : time.toISOString()
  const details = [
    event.startsWith('run.') && scheduledTime && `run of ${when(scheduledTime)}`,
    attempt !== undefined && `attempt ${attempt}`,
    error,
    result !== undefined && `returned ${stringifyExact(result)}`,
    resultDropped && 'its result was dropped',
    event !== 'command.rejected' && nextRunAt && `next due at ${when(nextRunAt)}`,
  ]
  const name = printable(event).padEnd(16)
  return `${timeOfDay(at)}  ${styled(COLOURS[event], name)}  ${printable(`${jobId.padEnd(18)}  ${details.filter(Boolean).join(', ')}`)}`.trimEnd()
}
