import { isRefusal } from '../../client/call-server'
import { LIMITS } from '../../model/limits'
import { ByteBudget } from '../../support/byte-budget'
import { sleep } from '../../support/clock'
import { OutageLog } from '../../support/logger'
import type { HttpSource } from '../messages'
import { StartGate } from '../start-gate'
import { Attempts } from './attempts'
import { Engine } from './engine'
import { HttpClaimer } from './http-claimer'
import { HttpReporter } from './http-reporter'
import { RETRY_DELAY_MS, WorkRoutes } from './work-routes'

/** The engine of a worker that talks only to the servers. */
export class HttpEngine extends Engine {
  private readonly routes: WorkRoutes[]
  private readonly reporter: HttpReporter
  private claimers: HttpClaimer[] = []

  constructor(source: HttpSource, ...rest: ConstructorParameters<typeof Engine>) {
    super(...rest)
    this.routes = this.options.types.map((type) => new WorkRoutes(source, type, this.options.owner))
    this.reporter = new HttpReporter(this.routes, this.logger, (token) => this.attempts?.cancel(token))
  }

  async start(): Promise<void> {
    const { logger, reporter, handlerThread, post } = this
    const { owner, slots } = this.options
    await this.waitForServer()
    if (this.stopping.signal.aborted) return
    const startGate = StartGate.create({ followsShards: false })
    post({ kind: 'connected', startGate: startGate.memory })
    const attempts = (this.attempts = new Attempts({ owner, reporter, logger, handlerThread, startGate, post }))
    const context = { attempts, handlerThread, payloads: new ByteBudget(LIMITS.workerPayloadBytes) }
    this.claimers = this.routes.map(
      (routes, index) => new HttpClaimer(routes, index, slots[index]!, context, logger, this.stopping.signal),
    )
  }

  protected wakeClaimers(): void {
    for (const claimer of this.claimers) claimer.wake()
  }

  protected stopClaiming(): Promise<unknown> {
    return Promise.all(this.claimers.map((claimer) => claimer.stop()))
  }

  protected async flush(stoppedClaiming: Promise<unknown>): Promise<void> {
    await stoppedClaiming
    await this.reporter.flush()
  }

  protected close(): void {
    this.reporter.close()
  }

  /** A claim for nothing shows that a server is there, and takes the token. */
  private async waitForServer(): Promise<void> {
    const { signal } = this.stopping
    const outage = new OutageLog(this.logger, 'starting the worker')
    for (; !signal.aborted; await sleep(RETRY_DELAY_MS, signal)) {
      try {
        await this.routes[0]!.endClaims()
        return outage.clear()
      } catch (error) {
        if (isRefusal(error)) throw error
        outage.report(error)
      }
    }
  }
}
