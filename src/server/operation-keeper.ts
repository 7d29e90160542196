// Keeps the config topic small. Every client and worker reads all of it at its start, and a bulk operation's filter can
// hold an id that was meant to be erased.
import { isDeepStrictEqual } from 'node:util'
import type { OutgoingRecord } from '../kafka/log-records'
import { LIMITS } from '../model/limits'
import { DAY_MS, HOUR_MS, MINUTE_MS } from '../model/time/duration'
import { DEPARTED_KEY, HEARTBEAT_KEY } from '../namespace/config-topic'
import type { Operation, OperationLog } from '../namespace/operation-log'
import { sleep } from '../support/clock'
import { type Logger, OutageLog } from '../support/logger'
import type { Backend } from './http/backend'
import { bulkProgress, type Progress, readProgress, redriveProgress } from './http/operation-progress'

const INTERVAL_MS = 1000
/** A finished operation is kept for a day. If there are too many, it still stays until its caller has seen the result. */
const KEPT_MS = { min: MINUTE_MS, max: DAY_MS }
const RECORDS_PER_ROUND_MAX = 20_000
/** Kafka compacts only a closed segment, and closes one only when it is written to. */
const HEARTBEAT_MS = HOUR_MS

/** Runs on every server, and acts on the one that owns shard 0. Two that act at once do no harm. */
export async function keepOperations(backend: Backend, logger: Logger, signal: AbortSignal): Promise<void> {
  const outage = new OutageLog(logger, 'removing finished bulk operations and redrives')
  for (await sleep(INTERVAL_MS, signal); !signal.aborted; await sleep(INTERVAL_MS, signal)) {
    if (!backend.ownership.shards[0]!.isServing) continue
    try {
      await tidyConfig(backend, Date.now())
      outage.clear()
    } catch (error) {
      if (!signal.aborted) outage.report(error)
    }
  }
}

/** Records the results of operations that have finished and the servers that have left, and removes old ones. */
export async function tidyConfig(backend: Backend, now: number): Promise<void> {
  const { config } = backend
  const { bulkLog, redriveLog } = config
  const stats = config.bulks.length + config.redrives.length > 0 ? await readProgress(backend) : null
  const records = [
    ...(Array.isArray(stats) ? results(bulkLog, bulkProgress(stats), now) : []),
    ...(Array.isArray(stats) ? results(redriveLog, redriveProgress(stats), now) : []),
    ...removals(bulkLog, now),
    ...removals(redriveLog, now),
    ...departureRecords(backend, now),
    ...(now - config.lastWrittenAt >= HEARTBEAT_MS ? [{ key: HEARTBEAT_KEY, value: 'true' }] : []),
  ]
  await config.write(records.slice(0, RECORDS_PER_ROUND_MAX))
}

function departureRecords({ ownership, config }: Backend, now: number): OutgoingRecord[] {
  const departures = ownership.departures.recent(config.departures, ownership.urls, now)
  if (isDeepStrictEqual(departures, config.departures)) return []
  return [{ key: DEPARTED_KEY, value: JSON.stringify(departures) }]
}

function* results(
  log: OperationLog<Operation>,
  progressOf: (operation: Operation) => Progress,
  now: number,
): Generator<OutgoingRecord> {
  for (const operation of log.unfinished) {
    const { count, isDone } = progressOf(operation)
    if (!isDone) continue
    if (count === null) yield* tombstones(log, operation.id)
    else yield { key: log.resultKey(operation.id), value: JSON.stringify({ count, finishedAt: now }) }
  }
}

function* removals(log: OperationLog<Operation>, now: number): Generator<OutgoingRecord> {
  let surplus = log.results.size - LIMITS.operations
  for (const [id, { finishedAt }] of log.results) {
    if (now - finishedAt >= (surplus-- > 0 ? KEPT_MS.min : KEPT_MS.max)) yield* tombstones(log, id)
  }
  for (const id of log.orphanIds) yield* tombstones(log, id)
}

/** The request goes first: without its result, it would count as unfinished again. */
function tombstones(log: OperationLog<Operation>, id: string): OutgoingRecord[] {
  return log.keysOf(id).map((key) => ({ key, value: null }))
}
