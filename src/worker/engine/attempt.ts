// What a worker knows of one attempt, and when it must next act on it.
import type { ClaimedExecution } from '../../claiming/claimed-execution'
import type { ClaimGroup } from '../../claiming/offset-committer'
import { LATE_START_MS } from '../../model/type-settings'
import { scaledInTests } from '../../support/test-time-scale'
import type { Timer } from '../../support/time-wheel'

const HEARTBEAT_INTERVAL_MS = scaledInTests(4000)
const PROGRESS_INTERVAL_MS = 1000

export interface Attempt {
  claimed: ClaimedExecution
  shard: number
  startedAt: number
  startedAtMs: number
  /** Its timeout counts from here, if it has saved a checkpoint. */
  savedAtMs: number
  /** Checkpoints that Kafka does not have yet. A handler does not time out for waiting on those. */
  unsavedCount: number
  /** Claimed until its handler starts. Once aborted, it only holds a slot. */
  state: 'claimed' | 'running' | 'aborted'
  /** Its place in the order of starts, once it is running. */
  sequence: number
  payloadBytes: number
  progress: number | undefined
  reportedProgress: number | undefined
  logs: string | undefined
  /** Whether the next heartbeat must carry the logs. */
  hasNewLogs: boolean
  reportedAtMs: number
  /** Its last heartbeat is not in Kafka yet. In an outage, no more pile up behind it. */
  isBeating: boolean
  /** Its start has been put off, and must be reported before anything else about it. */
  owesStart: boolean
  /** The group whose commit waits for this attempt's first report. Null once that has been made. */
  awaitedBy: ClaimGroup | null
  timer: Timer<Attempt> | null
  release: (payloadBytes: number) => void
}

export function newAttempt(
  claimed: ClaimedExecution,
  group: ClaimGroup | null,
  release: Attempt['release'],
  startedAt: number,
  startedAtMs: number,
): Attempt {
  return {
    claimed,
    shard: claimed.shard,
    startedAt,
    startedAtMs,
    savedAtMs: 0,
    unsavedCount: 0,
    state: 'claimed',
    sequence: 0,
    payloadBytes: claimed.execution.payload.length,
    progress: undefined,
    reportedProgress: undefined,
    logs: undefined,
    hasNewLogs: false,
    reportedAtMs: startedAtMs,
    isBeating: false,
    owesStart: false,
    awaitedBy: group,
    timer: null,
    release,
  }
}

export function stopAwaiting(attempt: Attempt): void {
  attempt.awaitedBy?.noteReported(attempt.shard)
  attempt.awaitedBy = null
}

export function nextReportAtMs({ awaitedBy, progress, reportedProgress, reportedAtMs }: Attempt): number {
  if (awaitedBy) return reportedAtMs + LATE_START_MS
  return reportedAtMs + (progress === reportedProgress ? HEARTBEAT_INTERVAL_MS : PROGRESS_INTERVAL_MS)
}

export function timeoutAtMs({ state, startedAtMs, savedAtMs, unsavedCount, claimed }: Attempt): number {
  if (state === 'claimed' || unsavedCount > 0) return Infinity
  return Math.max(startedAtMs, savedAtMs) + Math.ceil(claimed.execution.timeout_ms)
}
