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
  { event, jobId, at = new Date(), attempt, error, result, nextRunAt }: JobEvent,
  hasColour: boolean,
): string {
  const isSoon = nextRunAt?.toDateString() === at.toDateString()
  const details = [
    attempt !== undefined && `attempt ${attempt}`,
    error,
    result !== undefined && `returned ${JSON.stringify(result)}`,
    nextRunAt && `next at ${isSoon ? timeOfDay(nextRunAt) : nextRunAt.toISOString()}`,
  ]
  const colour = hasColour && COLOURS[event]
  const name = printable(event).padEnd(16)
  return `${timeOfDay(at)}  ${colour ? styleText(colour, name) : name}  ${printable(`${jobId.padEnd(18)}  ${details.filter(Boolean).join(', ')}`)}`.trimEnd()
}

/** Users' text must not move the cursor or start a line of its own. */
function printable(text: string): string {
  return text.replace(/\p{Cc}/gu, ' ')
}
