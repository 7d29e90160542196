import type { Report } from '../../model/events'
import { LIMITS } from '../../model/limits'
import { encodeRemoteReport } from '../../protocol/work'
import { sleep } from '../../support/clock'
import { type Logger, OutageLog } from '../../support/logger'
import { RETRY_DELAY_MS, type WorkRoutes } from './work-routes'

/** In characters, which take up to three bytes each. With one more report, it still fits a request. */
const BATCH_LENGTH = 1024 * 1024

interface Batch {
  reports: string[]
  length: number
}

interface Outbox {
  /** The batch that new reports join. Null once it is being sent. */
  open: Batch | null
  /** Resolves once the latest batch has been sent. */
  sent: Promise<void>
}

/** Sends each type's reports to a server in their order, and keeps trying while none answers. Repeats are harmless. */
export class HttpReporter {
  private readonly outboxes: Outbox[]
  private readonly outage: OutageLog
  private readonly closing = new AbortController()

  constructor(
    private readonly routes: readonly WorkRoutes[],
    logger: Logger,
    private readonly onAbort: (token: string) => void,
  ) {
    this.outboxes = routes.map(() => ({ open: null, sent: Promise.resolve() }))
    this.outage = new OutageLog(logger, 'reporting to the servers')
  }

  add(typeIndex: number, report: Report): void {
    const outbox = this.outboxes[typeIndex]!
    const text = encodeRemoteReport(report)
    if (!outbox.open || outbox.open.length >= BATCH_LENGTH || outbox.open.reports.length >= LIMITS.requestReports) {
      const batch = (outbox.open = { reports: [], length: 0 })
      outbox.sent = outbox.sent.then(() => {
        if (outbox.open === batch) outbox.open = null
        return this.deliver(this.routes[typeIndex]!, batch)
      })
    }
    outbox.open.reports.push(text)
    outbox.open.length += text.length
  }

  /** Resolves to true once Kafka has all the reports so far, or all of those types'. */
  async flush(typeIndexes?: ReadonlySet<number>): Promise<boolean> {
    await Promise.all(this.outboxes.filter((_, index) => typeIndexes?.has(index) ?? true).map(({ sent }) => sent))
    return !this.closing.signal.aborted
  }

  close(): void {
    this.closing.abort()
  }

  private async deliver(routes: WorkRoutes, { reports }: Batch): Promise<void> {
    const { signal } = this.closing
    for (; !signal.aborted; await sleep(RETRY_DELAY_MS, signal)) {
      try {
        for (const token of await routes.report(reports)) this.onAbort(token)
        return this.outage.clear()
      } catch (error) {
        this.outage.report(error)
      }
    }
  }
}
