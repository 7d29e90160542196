import type { PartitionWrite } from '../protocol/log-records'
import { encodeAbort, encodeEvent, encodeExecution } from '../protocol/records'
import type { Effects } from './core/tasks'
import type { Destinations } from './destinations'
import type { Environment } from './environment'

/** A step's public records. Each partition gets one transactional writer: its shard. */
export function publicWrites(
  { names, shard: partition }: Environment,
  destinations: Destinations,
  effects: Effects,
): PartitionWrite[] {
  const runWrites = [...effects.executions].map(([type, executions]) => ({
    topic: names.run(type),
    partition: destinations.nextPartition(type),
    records: executions.map(({ execution, headers }) => encodeExecution(execution, headers)),
  }))
  return [
    ...runWrites,
    { topic: names.status, partition, records: effects.events.map(encodeEvent) },
    {
      topic: names.dead,
      partition,
      records: effects.deadLetters.map(({ letter, headers }) => encodeExecution(letter, headers)),
    },
    { topic: names.control, partition, records: effects.aborts.map(encodeAbort) },
  ].filter(({ records }) => records.length > 0)
}
