import { EventEmitter, on } from 'node:events'
import type { StatusEvent } from '../model/events'
import type { TopicPartition } from '../protocol/log-records'
import type { Link } from './link'
import { tailStatus } from './status-tail'

/** One partition's tail, and how many watches use it. */
interface Tail {
  users: number
  opened: Promise<void>
  stop: AbortController
}

/** Lets many calls wait for their jobs' events, over one socket for each partition. */
export class JobWatcher {
  private readonly tails = new Map<number, Tail>()
  private readonly emitter = new EventEmitter().setMaxListeners(0)

  constructor(private readonly link: Link) {}

  /** Runs `use` with the servers' events about a job, from before it is called until it returns. */
  async watch<Result>(
    jobId: string,
    signal: AbortSignal | undefined,
    use: (events: AsyncIterable<[StatusEvent]>) => Promise<Result>,
  ): Promise<Result> {
    const { link, tails } = this
    const target = await link.partitionOf(link.names.status, jobId)
    const tail = tails.get(target.partition) ?? this.open(target)
    const done = new AbortController()
    const reasons = signal ? [signal, link.closed] : [link.closed]
    const finish = (): void => done.abort()
    for (const reason of reasons) reason.addEventListener('abort', finish)
    tail.users++
    try {
      await tail.opened
      for (const reason of reasons) reason.throwIfAborted()
      return await use(on(this.emitter, channelOf(jobId), { signal: done.signal }) as AsyncIterable<[StatusEvent]>)
    } catch (error) {
      throw signal?.aborted ? signal.reason : error
    } finally {
      for (const reason of reasons) reason.removeEventListener('abort', finish)
      finish()
      if (--tail.users === 0) {
        tail.stop.abort()
        tails.delete(target.partition)
      }
    }
  }

  private open(target: TopicPartition): Tail {
    const { link } = this
    const stop = new AbortController()
    const opened = link
      .within(link.admin.offset(target, 'end'), false)
      .then((offset) => void this.relay({ ...target, offset }, stop.signal))
    const tail = { users: 0, opened, stop }
    this.tails.set(target.partition, tail)
    return tail
  }

  private async relay(start: TopicPartition & { offset: number }, signal: AbortSignal): Promise<void> {
    const isWatched = (key: Buffer | null): boolean => this.emitter.listenerCount(channelOf(String(key))) > 0
    for await (const event of tailStatus(this.link, [start], signal, isWatched)) {
      if (event.event_id !== undefined) this.emitter.emit(channelOf(event.job_id), event)
    }
  }
}

/** Prefixed, since an emitter treats an event named `error` as special. */
function channelOf(jobId: string): string {
  return `job ${jobId}`
}
