// A backup's settings, as the restored namespace gets them.
import type { BulkOp } from '../../model/bulk'
import { NEVER_PAUSED, withPause } from '../../model/live-config'
import { readBulk, readPause, readRedrive } from '../../namespace/config-records'
import { DEPARTED_KEY, HEARTBEAT_KEY, PAUSE_KEY } from '../../namespace/config-topic'
import { ReshardLog, reshardNumberOf } from '../../namespace/reshard-log'
import type { Checkpoint, ScanProgress } from '../../shard/core/persist/checkpoint'
import type { ConfigRecord } from '../entries'
import type { Plan } from './plan'

type OperationKind = 'bulk' | 'redrive'

const REQUEST_KEY = /^(bulk|redrive)\/([^/]+)$/

/** These say what a namespace is, and not what it holds. */
export function isIdentityKey(key: string): boolean {
  return key.startsWith('namespace/') || key.startsWith('upgrade/')
}

export function restoredSettings(plan: Plan): Omit<ConfigRecord, 'offset'>[] {
  // The settings were saved after the shards, so they can have the result of an operation that a shard had yet to finish.
  const leftOut = [DEPARTED_KEY, HEARTBEAT_KEY, PAUSE_KEY, ...unfinishedOperations(plan).map((key) => `result/${key}`)]
  const isOfPastReshard = pastReshardsFilter(plan)
  // Occurrences are missed from the moment on, and not just from the restore on.
  const stored = plan.config.find(({ key }) => key === PAUSE_KEY)?.value
  const former = stored ? readPause(String(stored)) : NEVER_PAUSED
  const pause = former.isPaused ? former : withPause(former, true, plan.moment.at)
  return [
    { key: PAUSE_KEY, value: Buffer.from(JSON.stringify(pause)) },
    ...plan.config.filter(({ key }) => !isIdentityKey(key) && !leftOut.includes(key) && isOfPastReshard(key)),
  ]
}

/** A reshard that had not cut over is forgotten, as the backup has none of its children. Other keys pass. */
function pastReshardsFilter({ config, checkpoints }: Plan): (key: string) => boolean {
  const log = new ReshardLog()
  for (const { key, value } of config) log.apply(key, value?.toString())
  const past = log.all
    .filter(({ sealOffsets, to }) => sealOffsets && to <= checkpoints.length)
    .map(({ number }) => number)
  return (key) => [null, ...past].includes(reshardNumberOf(key))
}

/** The keys of the bulk operations and redrives that some shard had yet to finish. */
function unfinishedOperations({ config, checkpoints }: Plan): string[] {
  return config.flatMap(({ key, offset }) => {
    const [, kind, id] = (REQUEST_KEY.exec(key) ?? []) as [string?, OperationKind?, string?]
    const isUnfinishedOn = (checkpoint: Checkpoint): boolean => {
      const progresses: ScanProgress[] = checkpoint[`${kind!}s`]
      return offset >= checkpoint[`${kind!}Offset`] || progresses.some((other) => other.id === id && !other.isDone)
    }
    return kind && checkpoints.some(isUnfinishedOn) ? key : []
  })
}

export interface OperationUnderWay {
  id: string
  op: BulkOp | 'redrive'
  /** When it began. */
  at: number
}

/** The unfinished operations that nobody had called off. */
export function operationsUnderWay(plan: Plan): OperationUnderWay[] {
  const values = new Map(plan.config.map(({ key, value }) => [key, String(value)]))
  return unfinishedOperations(plan).flatMap((key) => {
    if (values.has(`${key}/stop`)) return []
    const [kind, id] = key.split('/') as [OperationKind, string]
    const json = values.get(key)!
    try {
      const { op, createdAt } = kind === 'bulk' ? readBulk(json) : { ...readRedrive(json), op: kind }
      return { id, op, at: createdAt }
    } catch {
      // A server skips such a record too.
      return []
    }
  })
}

/** Where a shard goes on among the operations, given the offsets that their requests have now. */
export function operationOffsets(
  { config }: Plan,
  checkpoint: Checkpoint,
  newOffsets: ReadonlyMap<string, number>,
): Pick<Checkpoint, 'bulkOffset' | 'redriveOffset'> {
  const offsetOf = (kind: OperationKind): number => {
    const last = config.findLast(
      ({ key, offset }) => offset < checkpoint[`${kind}Offset`] && REQUEST_KEY.exec(key)?.[1] === kind,
    )
    return last ? newOffsets.get(last.key)! + 1 : 0
  }
  return { bulkOffset: offsetOf('bulk'), redriveOffset: offsetOf('redrive') }
}
