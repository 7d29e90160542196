import { JobEvent } from '../../client/views'
import { eventLine } from '../event-line'
import { cut } from '../job-text'
import { printable } from '../output'

const LINES_PER_SECOND_MAX = 20
const INTERVAL_MS = 1000

/** Prints an event on each line, and only their counts for as long as they come too fast to read. */
export class EventPrinter {
  private readonly timer = setInterval(() => this.endInterval(), INTERVAL_MS).unref()
  private readonly unprinted = new Map<string, number>()
  private lastError: string | undefined
  private count = 0
  private isSummingUp = false

  constructor(private readonly print: (line: string) => void) {}

  add(event: JobEvent): void {
    if (++this.count <= LINES_PER_SECOND_MAX && !this.isSummingUp) return this.print(eventLine(event))
    this.unprinted.set(event.event, (this.unprinted.get(event.event) ?? 0) + 1)
    if (event.error !== undefined) this.lastError = `${event.jobId}: ${event.error}`
  }

  close(): void {
    clearInterval(this.timer)
    this.endInterval()
  }

  private endInterval(): void {
    const counts = Array.from(this.unprinted, ([name, count]) => `${count.toLocaleString('en-US')} ${name}`)
    const error = this.lastError === undefined ? '' : `; the last error was ${printable(cut(this.lastError, 200))}`
    if (counts.length > 0) this.print(`${new Date().toLocaleTimeString('en-GB')}  ${counts.join(', ')}${error}`)
    this.isSummingUp = this.count > LINES_PER_SECOND_MAX
    this.count = 0
    this.lastError = undefined
    this.unprinted.clear()
  }
}
