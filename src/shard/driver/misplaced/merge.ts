import { givesWholeJob } from '../../../model/command'
import { Rejection } from '../../../model/rejection'
import type { CommandTask } from '../../core/tasks'
import type { Survey } from './finder'

/** A shard's next commands on one partition, and what is known about the rest of them there. */
export interface CommandStream {
  partition: number
  commands: readonly CommandTask[]
  /** None of the rest has an earlier timestamp. */
  restFromTime: number
  /** Whether one of the rest that the latest survey has found may be about the job. */
  restMayMention(jobId: string): boolean
}

export interface Merge {
  commands: CommandTask[]
  /** The partition of each command. */
  partitions: number[]
  /** The command that comes next, if it cannot go yet. */
  waiting: { partition: number; offset: number } | null
}

/**
 * Puts commands in the order of the brokers' timestamps. It stops at the first one that may have an earlier command for
 * its job somewhere that has not been read.
 */
export function mergeCommands(streams: readonly CommandStream[], { knownEnds }: Survey, countMax: number): Merge {
  const merge: Merge = { commands: [], partitions: [], waiting: null }
  const cursors = streams.map((stream) => ({ stream, index: 0 }))
  while (merge.commands.length < countMax) {
    let first: (typeof cursors)[number] | undefined
    let command: CommandTask | undefined
    for (const cursor of cursors) {
      const head = cursor.stream.commands[cursor.index]
      if (head && (!command || comesBefore(head, command))) [first, command] = [cursor, head]
    }
    if (!first || !command) break
    const { committedAt, jobId, offset } = command
    const { partition } = first.stream
    const isSurveyed = offset < (knownEnds[partition] ?? 0)
    const mayBeOvertaking = ({ stream, index }: (typeof cursors)[number]): boolean =>
      index === stream.commands.length &&
      stream.restFromTime <= committedAt &&
      (!isSurveyed || stream.restMayMention(jobId))
    if (cursors.some(mayBeOvertaking)) return { ...merge, waiting: { partition, offset } }
    merge.commands.push(command)
    merge.partitions.push(partition)
    first.index++
  }
  return merge
}

/** Orders by timestamp. Two commands can share a millisecond, and then the one that creates a job most likely came first. */
function comesBefore(left: CommandTask, right: CommandTask): boolean {
  if (left.committedAt !== right.committedAt) return left.committedAt < right.committedAt
  return makesJob(left) && !makesJob(right)
}

function makesJob({ command }: CommandTask): boolean {
  return !(command instanceof Rejection) && givesWholeJob(command.op)
}
