import { LASTING_OFFSET } from '../kafka/admin'
import type { PartitionStart } from '../kafka/consumer/topic-consumer'

/** How many records past its last commit a worker may start without waiting for Kafka. */
export const UNCOMMITTED_MAX = 20_000

/** Orders a partition's held executions. One that has no `not_before` has the time 0. */
export interface HeldPosition {
  notBefore: number
  offset: number
}

/** What a worker tells a partition's next owner, in the metadata of the committed offset. */
export interface OffsetNote {
  /** The offset that this was committed with. A tool that moves the offset may keep its metadata. */
  offset: number
  /** The group's generation at the commit. An old commit that someone has put back has an old one. */
  generation: number
  /** The worker gave the partition up in good order: it has started nothing that this commit does not cover. */
  isReleased?: boolean
  /**
   * The committed offset stays at the first held execution, but the worker has read on to `readUpTo`. Of those records,
   * it has taken all that come before `firstHeld`, so the next owner skips them.
   */
  skip?: { readUpTo: number; firstHeld: HeldPosition }
  /** The executions before this offset may have been run already. */
  doubtUntil?: number
}

/** What a partition's new owner may assume. */
export interface Inheritance extends Pick<OffsetNote, 'skip'> {
  /** An execution before this offset starts only if its shard confirms it. */
  doubtUntil: number
  /** An owner that died may have started the records before this offset. One of them may be what killed it. */
  redeliveredUntil: number
}

export function compareHeld(left: HeldPosition, right: HeldPosition): number {
  return left.notBefore - right.notBefore || left.offset - right.offset
}

/** With no note that can be trusted, all that the partition has so far is in doubt. */
export function inherit({ committed, offset, end, generation, isTopicNew }: PartitionStart): Inheritance {
  const note = decodeNote(committed?.metadata ?? null, end)
  // Offsets can be changed from outside only while the group is empty, which is a generation of its own. So for
  // another worker to have run since the note, and the note to have been put back, more than two must have passed.
  const isIntact = note.offset === offset && [1, 2].includes(generation - (note.generation ?? NaN))
  const skip = isIntact ? note.skip : undefined
  const mayHaveDied = committed !== null && !note.isReleased
  const redeliveredUntil = mayHaveDied ? Math.min(end, (skip?.readUpTo ?? offset) + UNCOMMITTED_MAX) : 0
  const notedDoubt = isIntact ? Math.min(note.doubtUntil ?? 0, end) : end
  return { skip, redeliveredUntil, doubtUntil: isTopicNew ? 0 : Math.max(notedDoubt, redeliveredUntil) }
}

/** A new owner commits this first. Should it die, the next must not find the last one's word that all was in order. */
export function firstNote(start: PartitionStart): string {
  const { skip, doubtUntil } = inherit(start)
  return encodeNote({ offset: start.offset, generation: start.generation, skip, doubtUntil })
}

export function encodeNote({ doubtUntil = 0, ...note }: OffsetNote): string {
  return LASTING_OFFSET.metadata + JSON.stringify(doubtUntil > note.offset ? { ...note, doubtUntil } : note)
}

/**
 * Another client's metadata gives an empty note. So does a note about records past the partition's `end`: that was
 * written for an earlier topic of the same name, and would make the worker skip new executions.
 */
export function decodeNote(metadata: string | null, end = Infinity): Partial<OffsetNote> {
  if (!metadata?.startsWith(`${LASTING_OFFSET.metadata}{`)) return {}
  try {
    const note = JSON.parse(metadata.slice(LASTING_OFFSET.metadata.length)) as OffsetNote
    return (note.skip?.readUpTo ?? 0) <= end ? note : {}
  } catch {
    return {}
  }
}
