import { systemClock } from '../support/clock'
import { printToStderr } from './output'

const BAR_WIDTH = 30
const INTERVAL_MS = process.stderr.isTTY ? 100 : 10_000
const CLEAR_LINE = '\r\x1b[K'

/** A bar on a terminal, and a line now and then in a log. */
export class Progress {
  private shownAtMs = systemClock.uptimeMs()

  /** `share` is the fraction done, from 0 to 1, if the total is known. */
  show(text: string, share?: number): void {
    if (systemClock.uptimeMs() - this.shownAtMs < INTERVAL_MS) return
    this.shownAtMs = systemClock.uptimeMs()
    const line = share === undefined ? text : `${Math.floor(share * 100)}%  ${text}`
    if (!process.stderr.isTTY) return printToStderr(line)
    const bar = share === undefined ? '' : `${'█'.repeat(share * BAR_WIDTH).padEnd(BAR_WIDTH, '░')} `
    process.stderr.write(CLEAR_LINE + (bar + line).slice(0, (process.stderr.columns || 80) - 1))
  }

  /** Erases the bar. Call this before printing anything else. */
  clear(): void {
    if (process.stderr.isTTY) process.stderr.write(CLEAR_LINE)
  }
}
