import { isTransient } from '../../namespace/settings'
import { cachedCall } from '../../support/cached-call'
import { sleep } from '../../support/clock'
import { OutageLog } from '../../support/logger'
import { BrokenChain, DamagedBackup, MomentPostponed } from '../errors'
import { ChainWriter } from '../files/chain-writer'
import { bytesOfChain, isUsable, listChains, removeChainsBefore, removeUnfinishedChains } from '../files/directory'
import { type BackupOptions, OpenChain, type TellServers, withSource } from './backup'
import type { Source } from './source'

const INTERVAL_MS = 1000
const NOTE_INTERVAL_MS = 5000
const BASES_PER_SPAN = 4
/** A restore replays all that follows a base. So a busy namespace gets a new base once that is this much more. */
const GROWTH_MAX = { timesBase: 2, bytesMin: 1024 ** 3 }
const TIDY_INTERVAL_MAX_MS = 60_000

export interface FollowOptions extends BackupOptions {
  /** Every moment of this long a past can be restored. */
  keepMs: number
  intervalMs?: number
}

/** A chain whose base is being taken. */
interface NextChain {
  chain: OpenChain
  based: Promise<void>
  isSettled: boolean
}

/** Adds a moment each second, begins a new chain now and then, and removes old ones. */
export class FollowedBackup {
  /** The latest moment has all that Kafka had acknowledged by this time. Null until one is known. */
  savedUpTo: number | null = null
  /** The earliest moment that can be restored. */
  earliestAt: number | null = null
  private readonly outage: OutageLog
  private chain: OpenChain | null = null
  private otherChainsBytes = 0
  private tidiedAtMs = -Infinity

  constructor(private readonly options: FollowOptions) {
    this.outage = new OutageLog(options.logger, 'the backup')
  }

  get bytes(): number {
    return this.otherChainsBytes + (this.chain?.writer.bytes ?? 0)
  }

  /** Waits out any outage of Kafka. It rejects if the files cannot be written, or the namespace is another one. */
  async run(signal: AbortSignal): Promise<void> {
    for (let mayResume = true; !signal.aborted;) {
      try {
        await withSource(this.options, (source, tell) => this.follow(source, tell, mayResume, signal), signal)
      } catch (error) {
        if (signal.aborted) return
        if (error instanceof BrokenChain || error instanceof DamagedBackup) {
          this.options.logger.warn({}, `the backup needs a new base: ${error.message}`)
          mayResume = false
        } else this.reportOutage(error)
        await sleep(INTERVAL_MS, signal)
      }
    }
  }

  private async follow(
    source: Source,
    tellServers: TellServers,
    mayResume: boolean,
    signal: AbortSignal,
  ): Promise<void> {
    const { options } = this
    const { clock } = source
    await removeUnfinishedChains(options.directory)
    let chain = (this.chain = (mayResume && (await this.resume(source))) || (await OpenChain.begin(source, options)))
    // A base can take many minutes, so the old chain goes on until the new one has its first moment.
    let next: NextChain | null = null
    const stop = (): void => void Promise.allSettled([chain.close(), next?.chain.close()])
    signal.addEventListener('abort', stop)
    const tell = cachedCall(NOTE_INTERVAL_MS, () => tellServers({ at: this.savedUpTo!, isFollowed: true }))
    try {
      while (!signal.aborted) {
        const startedAtMs = clock.uptimeMs()
        await this.addMoment(chain, source, signal)
        if (!signal.aborted) void tell()
        if (next?.isSettled) {
          await next.based
          await chain.close()
          ;[chain, next] = [(this.chain = next.chain), null]
          this.tidiedAtMs = -Infinity
        } else if (!next && this.needsNewBase(chain, clock.now())) {
          const begun = await OpenChain.begin(source, options)
          const pending: NextChain = { chain: begun, based: this.addMoment(begun, source, signal), isSettled: false }
          next = pending
          void Promise.allSettled([pending.based]).then(() => (pending.isSettled = true))
        }
        await this.tidy(source)
        await sleep(startedAtMs + (options.intervalMs ?? INTERVAL_MS) - clock.uptimeMs(), signal)
      }
    } finally {
      signal.removeEventListener('abort', stop)
      await Promise.allSettled([chain.close(), next?.chain.close(), next?.based])
    }
  }

  private async resume(source: Source): Promise<OpenChain | null> {
    const [newest] = await listChains(this.options.directory)
    if (!newest || !isUsable(newest) || newest.manifest.namespaceId !== source.namespaceId) return null
    const { writer, last } = await ChainWriter.resume(newest.folder, this.options.fileBytes)
    this.savedUpTo ??= last.at
    return new OpenChain(source, newest.folder, writer, last)
  }

  /** Tries until it has one. */
  private async addMoment(chain: OpenChain, { clock }: Source, signal: AbortSignal): Promise<void> {
    const isBase = chain.writer.manifest.base === null
    if (isBase) this.options.logger.info({ folder: chain.folder }, 'taking a new base')
    for (; !signal.aborted; await sleep(INTERVAL_MS, signal)) {
      try {
        const startedAt = clock.now()
        await chain.takeMoment()
        this.savedUpTo = Math.max(this.savedUpTo ?? 0, startedAt)
        this.outage.clear()
        if (isBase) this.options.logger.info({ folder: chain.folder, bytes: chain.writer.bytes }, 'the base is whole')
        return
      } catch (error) {
        if (!signal.aborted) this.reportOutage(error)
      }
    }
  }

  private needsNewBase({ writer: { manifest, bytes } }: OpenChain, now: number): boolean {
    if (!manifest.base) return false
    const growthMax = Math.max(GROWTH_MAX.timesBase * manifest.base.bytes, GROWTH_MAX.bytesMin)
    return now - manifest.base.at >= this.options.keepMs / BASES_PER_SPAN || bytes - manifest.base.bytes >= growthMax
  }

  private async tidy({ clock }: Source): Promise<void> {
    const { directory, keepMs } = this.options
    if (clock.uptimeMs() - this.tidiedAtMs < Math.min(keepMs / BASES_PER_SPAN, TIDY_INTERVAL_MAX_MS)) return
    this.tidiedAtMs = clock.uptimeMs()
    const kept = (await removeChainsBefore(directory, clock.now() - keepMs)).filter(isUsable)
    const others = kept.filter(({ folder }) => folder !== this.chain?.folder)
    this.earliestAt = kept.at(-1)?.manifest.base.at ?? null
    this.otherChainsBytes = (await Promise.all(others.map(bytesOfChain))).reduce((sum, bytes) => sum + bytes, 0)
  }

  /** Throws any error that waiting will not mend. */
  private reportOutage(error: unknown): void {
    if (!(error instanceof MomentPostponed) && !isTransient(error)) throw error
    this.outage.report(error)
  }
}
