import { randomUUID } from 'node:crypto'
import { Limiter } from '../claiming/limiter'
import { limitsOf } from '../claiming/permit-allocator'
import type { PermitLog } from '../claiming/permit-log'
import type { LiveConfig, TypeConfig } from '../model/live-config'
import { hasLimits } from '../model/type-settings'
import type { ServerWindows } from '../shard/core/queue/keyed/server-windows'
import { systemClock } from '../support/clock'
import type { Logger } from '../support/logger'

/** Handing permits out costs time for each, and this many are soon spent. */
const PERMITS_AT_ONCE = 1000

export interface LimitKeeperOptions {
  config: LiveConfig
  permits: PermitLog
  windows: ServerWindows
  workersKeepLimits: (type: string) => boolean
  logger: Logger
}

/**
 * Takes permits for the shards of this server, for each type that has a worker which does not keep its limits. The
 * servers' requests are counted apart from the workers', or an attempt of a worker that does keep them would count twice.
 */
export class LimitKeeper {
  private readonly id = randomUUID()
  private readonly limiters = new Map<string, { limiter: Limiter; version: number }>()
  private isStopped = false

  constructor(private readonly options: LimitKeeperOptions) {}

  /** Call it when the settings or a type's workers have changed. */
  refresh(): void {
    const { config, workersKeepLimits } = this.options
    const wanted = new Map(
      [...config.types].filter(
        ([type, settings]) => !this.isStopped && hasLimits(settings) && !workersKeepLimits(type),
      ),
    )
    for (const [type, { limiter, version }] of this.limiters) {
      if (wanted.get(type)?.limitsVersion === version) continue
      void limiter.close()
      this.limiters.delete(type)
    }
    for (const [type, settings] of wanted) {
      if (this.limiters.has(type)) continue
      this.limiters.set(type, { limiter: this.limiterOf(type, settings), version: settings.limitsVersion })
    }
  }

  stop(): void {
    this.isStopped = true
    this.refresh()
  }

  private limiterOf(type: string, settings: TypeConfig): Limiter {
    const { permits, windows, logger } = this.options
    const own = windows.permitsOf(type)
    const limiter = new Limiter(permits, logger, `${type} (dispatch)`, limitsOf(settings), {
      worker: this.id,
      runningCount: () => own.heldCount(systemClock.uptimeMs()),
      readyCount: () => Math.min(windows.wantedPermits(type, systemClock.uptimeMs()), PERMITS_AT_ONCE),
      start: (count) => windows.grantPermits(type, count, systemClock.uptimeMs()),
    })
    own.onChange = limiter.wake
    return limiter
  }
}
