import type { Channel } from '../../kafka/connection/channel'
import type { GroupMember } from '../../kafka/consumer/group'
import { sleep, systemClock } from '../../support/clock'
import { type Logger, messageOf } from '../../support/logger'
import { WakeSignal } from '../../support/wake-signal'
import { type FailureDetector, PING_INTERVAL_MS, type Pong, type Suspect, type Verdict } from './failure-detector'

const ROLL_CALL_CHECK_INTERVAL_MS = 25

export interface PeerWatchOptions {
  detector: FailureDetector
  member: GroupMember
  /** Not the member's own channel, which is blocked while it joins. */
  channel: Channel
  logger: Logger
  ping: (url: string) => Promise<Pong>
  onEviction: () => void
}

/**
 * Pings the other servers, and evicts a dead or frozen one from the group, so that its shards need not wait for its
 * session to time out. A wrong eviction costs only a takeover, since each shard's writer is fenced.
 */
export async function watchPeers(options: PeerWatchOptions, signal: AbortSignal): Promise<void> {
  const wakeSignal = new WakeSignal()
  signal.addEventListener('abort', wakeSignal.notify)
  void keepPinging(options, wakeSignal.notify, signal)
  for (; !signal.aborted; await wakeSignal.wait()) {
    warnOfUnevictable(options)
    const suspect = options.detector.beginRollCall(systemClock.uptimeMs())
    if (!suspect) continue
    if (await missesRollCall(options, suspect, signal)) await evict(options, suspect)
    // The next roll call may be days away, and a socket that idles for so long can die unnoticed.
    options.channel.disconnect()
  }
  options.channel.close()
}

function warnOfUnevictable({ detector, logger }: PeerWatchOptions): void {
  for (const { url, cause, obstacle } of detector.takeUnevictable(systemClock.uptimeMs())) {
    const message = `the server at ${url} does not answer pings (${cause}), and cannot be evicted since ${obstacle}`
    logger.warn({ peer: url }, `${message}: if it is dead, its shards wait for its session to time out`)
  }
}

async function keepPinging(
  { detector, ping }: PeerWatchOptions,
  onOutcome: () => void,
  signal: AbortSignal,
): Promise<void> {
  const underWay = new Set<string>()
  const pingOnce = async (url: string): Promise<void> => {
    underWay.add(url)
    try {
      const pong = await ping(url)
      detector.notePong(url, pong, systemClock.uptimeMs())
    } catch (error) {
      detector.noteFailure(url, messageOf(error), systemClock.uptimeMs())
    }
    underWay.delete(url)
    onOutcome()
  }
  for (; !signal.aborted; await sleep(PING_INTERVAL_MS, signal)) {
    for (const url of detector.peerUrls) if (!underWay.has(url)) void pingOnce(url)
  }
}

async function missesRollCall(
  { detector, member, channel, logger }: PeerWatchOptions,
  suspect: Suspect,
  signal: AbortSignal,
): Promise<boolean> {
  const { url, cause } = suspect
  logger.info({ peer: url, cause }, `the server at ${url} has missed a ping: asking Kafka whether it is alive`)
  member.startRebalance()
  let verdict: Verdict = 'wait'
  while (verdict === 'wait' && !signal.aborted) {
    await sleep(ROLL_CALL_CHECK_INTERVAL_MS, signal)
    verdict = await member.isRebalancePending(channel).then(
      (isPending) => detector.judge(suspect, isPending, systemClock.uptimeMs()),
      // The rebalance has ended, or this server is itself out of the group or cut off from Kafka.
      () => 'spare' as const,
    )
  }
  return verdict === 'evict' && !signal.aborted
}

async function evict(
  { detector, member, channel, logger, onEviction }: PeerWatchOptions,
  suspect: Suspect,
): Promise<void> {
  const { url, cause } = suspect
  detector.noteEvictionTried(url)
  try {
    if (!(await member.evict(channel, suspect.member))) return
    logger.warn({ peer: url, cause }, `evicted the server at ${url}, which answers neither pings nor Kafka`)
    onEviction()
  } catch (error) {
    const message = `could not evict the server at ${url}, so its shards wait for its session to time out`
    logger.warn({ peer: url }, `${message}: ${messageOf(error)}`)
  }
}
