import type { PartitionWrite } from '../protocol/log-records'
import { encodeAbort, encodeEvent, encodeExecution } from '../protocol/records'
import type { Effects } from './core/tasks'
import type { Destinations } from './destinations'
import type { Environment } from './environment'

/** A step's public records. Each partition gets one transactional writer: its shard. */
export function publicWrites(
  { names, shard: partition, encoders }: Environment,
  destinations: Destinations,
  effects: Effects,
): PartitionWrite[] {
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
    { topic: names.status, partition, records: effects.events.map((event) => encodeEvent(event, encoders.status)) },
    {
      topic: names.dead,
      partition,
      records: effects.deadLetters.map(({ letter, headers }) => encodeExecution(letter, headers, encoders.dead)),
    },
    { topic: names.control, partition, records: effects.aborts.map((abort) => encodeAbort(abort, encoders.control)) },
  ].filter(({ records }) => records.length > 0)
}
