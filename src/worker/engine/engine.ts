import { sleep, systemClock } from '../../support/clock'
import type { Logger } from '../../support/logger'
import type { EngineOptions, FromEngine } from '../messages'
import type { Attempts } from './attempts'
import { HandlerThread } from './handler-thread'

const DRAIN_CHECK_MS = 20
/** How long a stopping worker waits for its last reports and offsets to be taken. */
const STOP_FLUSH_MAX_MS = 4000

/** The half of a worker that claims executions and reports on them. */
export abstract class Engine {
  attempts: Attempts | null = null
  readonly handlerThread: HandlerThread
  protected readonly stopping = new AbortController()

  constructor(
    protected readonly options: EngineOptions,
    protected readonly logger: Logger,
    protected readonly post: (message: FromEngine) => void,
  ) {
    this.handlerThread = new HandlerThread(options.startCounter, {
      post,
      isIdle: () => !this.attempts?.count,
      onChange: () => this.wakeClaimers(),
      onTakenBack: (wasTakenBack) => this.attempts?.handBackUnstarted(wasTakenBack),
    })
  }

  /** Waits for the namespace, however long that takes, unless it is stopped. */
  abstract start(): Promise<void>

  /** Claims no more, lets running handlers finish for a while, and hands back the rest. */
  async stop(drainTimeoutMs: number): Promise<void> {
    this.stopping.abort()
    const stoppedClaiming = this.stopClaiming()
    const deadlineMs = systemClock.uptimeMs() + drainTimeoutMs
    while (this.attempts?.count && systemClock.uptimeMs() < deadlineMs) await sleep(DRAIN_CHECK_MS)
    this.attempts?.handBack()
    await Promise.race([this.flush(stoppedClaiming), sleep(STOP_FLUSH_MAX_MS)])
    this.close()
  }

  protected abstract wakeClaimers(): void
  protected abstract stopClaiming(): Promise<unknown>
  protected abstract flush(stoppedClaiming: Promise<unknown>): Promise<unknown>
  protected abstract close(): void
}
