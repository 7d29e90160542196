import { isRefusal } from '../../client/call-server'
import { LIMITS } from '../../model/limits'
import type { RemoteExecution } from '../../protocol/work'
import { sleep } from '../../support/clock'
import { type Logger, OutageLog } from '../../support/logger'
import { WakeSignal } from '../../support/wake-signal'
import { Slots, type SlotsContext } from './slots'
import { RETRY_DELAY_MS, type WorkRoutes } from './work-routes'

/** A claim can overtake the request that should end it, so that request is repeated. */
const END_CLAIM_AGAIN_MS = 250
const END_CLAIM_TRIES = 4

let lastId = 0

/** Asks a server for one type's executions, as many as there are free slots. */
export class HttpClaimer {
  private readonly wakeSignal = new WakeSignal()
  private readonly slots: Slots
  private readonly ended = new AbortController()

  constructor(
    private readonly routes: WorkRoutes,
    private readonly typeIndex: number,
    slotCount: number,
    private readonly context: SlotsContext,
    private readonly logger: Logger,
    private readonly stopping: AbortSignal,
  ) {
    this.slots = new Slots(context, slotCount, this.wake)
    void this.run().finally(() => this.ended.abort())
  }

  readonly wake = (): void => this.wakeSignal.notify()

  /** Closing the connection instead could lose an answer that is on its way, whose attempts have started. */
  async stop(): Promise<void> {
    const { signal } = this.ended
    this.wake()
    for (let tries = 0; tries < END_CLAIM_TRIES && !signal.aborted; tries++) {
      this.routes.endClaims().catch(() => undefined)
      await sleep(END_CLAIM_AGAIN_MS, signal)
    }
  }

  private async run(): Promise<void> {
    const { stopping, slots, routes } = this
    const outage = new OutageLog(this.logger, `claiming jobs of the type ${routes.type}`)
    let isRefused = false
    while (!stopping.aborted) {
      try {
        const max = Math.min(slots.room, LIMITS.claimExecutions)
        if (max === 0) await this.wakeSignal.wait()
        else this.start(await routes.claim(max))
        outage.clear()
        isRefused = false
      } catch (error) {
        outage.report(error)
        // A withdrawn token first shows as a closed connection, which is all that the outage has logged.
        if (isRefusal(error) && !isRefused) {
          this.logger.error({ type: routes.type }, `claims are refused: ${error.message}`)
        }
        isRefused ||= isRefusal(error)
        await sleep(RETRY_DELAY_MS, stopping)
      }
    }
  }

  private start(answered: RemoteExecution[]): void {
    const { attempts } = this.context
    const executions = answered
      .filter(({ execution }) => !attempts.has(execution.token))
      .map((remote) => ({ ...remote, id: ++lastId, shard: this.typeIndex }))
    if (executions.length === 0) return
    const claimed = this.slots.occupy(executions, null)
    if (this.stopping.aborted) attempts.handBackClaimed(claimed)
    else attempts.start(claimed)
  }
}
