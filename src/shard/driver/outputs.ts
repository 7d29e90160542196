import { type OutgoingRecord, partitionName, type PartitionWrite } from '../../kafka/log-records'
import { messageKeyOf, valueOf } from '../../model/target'
import { partitionOfKey, partitionOfText } from '../../protocol/partition'
import { encodeControlRecord, encodeEvent, encodeExecution } from '../../protocol/records'
import { encodeRejected, rejectedCommandOf } from '../../protocol/rejected-records'
import type { Checkpoint } from '../core/persist/checkpoint'
import { headersOf } from '../core/queue/executions'
import type { ShardWindows } from '../core/queue/keyed/server-windows'
import type { Effects } from '../core/tasks'
import type { Destinations } from './destinations'
import type { Environment } from './environment'
import { withFormerTokens } from './moved-tokens'

/** A step's public records. Each partition of our own topics gets one transactional writer: its shard. */
export function publicWrites(
  environment: Environment,
  destinations: Destinations,
  windows: ShardWindows,
  effects: Effects,
  checkpoint: Checkpoint,
): PartitionWrite[] {
  const { names, shard: partition, encoders, avro } = environment
  const control = withFormerTokens(effects.control, environment, checkpoint)
  return [
    ...runWrites(environment, destinations, windows, effects),
    ...messageWrites(destinations, effects),
    { topic: names.status, partition, records: effects.events.map((event) => encodeEvent(event, encoders.status)) },
    {
      topic: names.dead,
      partition,
      records: effects.deadLetters.map(({ letter, headers }) => encodeExecution(letter, headers, encoders.dead)),
    },
    {
      topic: names.rejected,
      partition,
      records: effects.refusals.map((refusal) => encodeRejected(rejectedCommandOf(refusal, avro), encoders.rejected)),
    },
    {
      topic: names.control,
      partition,
      records: control.map((record) => encodeControlRecord(record, encoders.control)),
    },
  ].filter(({ records }) => records.length > 0)
}

/** A paced execution goes where its window had room. A step's other executions of a type share one partition. */
function runWrites(
  { names }: Environment,
  destinations: Destinations,
  windows: ShardWindows,
  effects: Effects,
): PartitionWrite[] {
  return [...effects.executions].flatMap(([type, executions]) => {
    const { encoder } = destinations.open.get(type)!
    const [window, partitionInTurn] = [windows.find(type), destinations.nextPartition(type)]
    const byPartition = new Map<number, OutgoingRecord[]>()
    for (const { execution, headers } of executions) {
      const partition = window?.partitionOf(sequenceOfToken(execution.token)) ?? partitionInTurn
      const record = encodeExecution(execution, headers, encoder)
      if (!byPartition.get(partition)?.push(record)) byPartition.set(partition, [record])
    }
    return Array.from(byPartition, ([partition, records]) => ({ topic: names.run(type), partition, records }))
  })
}

function sequenceOfToken(token: string): number {
  return Number(token.slice(token.lastIndexOf('.') + 1))
}

/** One write for each partition, even if several lanes share its topic. A key goes where Java's producer puts it. */
function messageWrites(destinations: Destinations, { messages }: Effects): PartitionWrite[] {
  const writes = new Map<string, PartitionWrite & { records: OutgoingRecord[] }>()
  for (const [lane, rows] of messages) {
    const { partitionCount } = destinations.open.get(lane)!
    for (const row of rows) {
      const { jobId, target, content } = row
      const [{ topic }, key] = [target!, messageKeyOf(target!)]
      const partition = key ? partitionOfKey(key, partitionCount) : partitionOfText(jobId, partitionCount)
      const name = partitionName({ topic, partition })
      if (!writes.has(name)) writes.set(name, { topic, partition, records: [] })
      writes.get(name)!.records.push({ key, value: valueOf(target!, content.payload), headers: headersOf(row) })
    }
  }
  return [...writes.values()]
}
