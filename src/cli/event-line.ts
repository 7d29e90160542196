import { styleText } from 'node:util'
import type { JobEvent } from '../client/views'

const COLOURS: Partial<Record<JobEvent['event'], 'green' | 'yellow' | 'red'>> = {
  'run.succeeded': 'green',
  'run.retrying': 'yellow',
  'run.skipped': 'yellow',
  'run.failed': 'red',
  'command.rejected': 'red',
}

const timeOfDay = (time: Date): string => time.toLocaleTimeString('en-GB')

/** An event on one line, for people. */
export function eventLine(
  { event, jobId, at = new Date(), attempt, error, result, nextRunAt, scheduledTime }: JobEvent,
  hasColour: boolean,
): string {
  const when = (time: Date): string =>
    time.toDateString() === at.toDateString() ? timeOfDay(time) : time.toISOString()
  const details = [
    event.startsWith('run.') && scheduledTime && `run of ${when(scheduledTime)}`,
    attempt !== undefined && `attempt ${attempt}`,
    error,
    result !== undefined && `returned ${JSON.stringify(result)}`,
    event !== 'command.rejected' && nextRunAt && `next at ${when(nextRunAt)}`,
  ]
  const colour = hasColour && COLOURS[event]
  const name = printable(event).padEnd(16)
  return `${timeOfDay(at)}  ${colour ? styleText(colour, name) : name}  ${printable(`${jobId.padEnd(18)}  ${details.filter(Boolean).join(', ')}`)}`.trimEnd()
}

/** Users' text must not move the cursor or start a line of its own. */
function printable(text: string): string {
  return text.replace(/\p{Cc}/gu, ' ')
}
