import { type OutgoingRecord, partitionName, type PartitionWrite } from '../../kafka/log-records'
import { messageKeyOf, valueOf } from '../../model/target'
import { partitionOfKey, partitionOfText } from '../../protocol/partition'
import { encodeControlRecord, encodeEvent, encodeExecution } from '../../protocol/records'
import { encodeRejected, rejectedCommandOf } from '../../protocol/rejected-records'
import { headersOf } from '../core/rules/dispatch'
import type { Checkpoint } from '../core/state'
import type { Effects } from '../core/tasks'
import type { Destinations } from './destinations'
import type { Environment } from './environment'
import { withFormerTokens } from './moved-tokens'

/** A step's public records. Each partition of our own topics gets one transactional writer: its shard. */
export function publicWrites(
  environment: Environment,
  destinations: Destinations,
  effects: Effects,
  checkpoint: Checkpoint,
): PartitionWrite[] {
  const { names, shard: partition, encoders, avro } = environment
  const control = withFormerTokens(effects.control, environment, checkpoint)
  const runWrites = [...effects.executions].map(([type, executions]) => {
    const { encoder } = destinations.open.get(type)!
    return {
      topic: names.run(type),
      partition: destinations.nextPartition(type),
      records: executions.map(({ execution, headers }) => encodeExecution(execution, headers, encoder)),
    }
  })
  return [
    ...runWrites,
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
