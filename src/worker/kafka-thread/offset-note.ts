import { LASTING_OFFSET } from '../../kafka/admin'

/** Orders a partition's held executions. One that has no `not_before` has the time 0. */
export interface HeldPosition {
  notBefore: number
  offset: number
}

/** What a worker tells a partition's next owner, in the metadata of the committed offset. */
export interface OffsetNote {
  /** The worker gave the partition up in good order: it has started nothing that this commit does not cover. */
  isReleased?: boolean
  /**
   * The committed offset stays at the first held execution, but the worker has read on to `readUpTo`. Of those records,
   * it has taken all that come before `firstHeld`, so the next owner skips them.
   */
  skip?: { readUpTo: number; firstHeld: HeldPosition }
}

export function compareHeld(left: HeldPosition, right: HeldPosition): number {
  return left.notBefore - right.notBefore || left.offset - right.offset
}

export function encodeNote(note: OffsetNote): string {
  return LASTING_OFFSET.metadata + (note.isReleased || note.skip ? JSON.stringify(note) : '')
}

/**
 * Another client's metadata gives an empty note. So does a note about records past the partition's `end`: that was
 * written for an earlier topic of the same name, and would make the worker skip new executions.
 */
export function decodeNote(metadata: string | null, end = Infinity): OffsetNote {
  if (!metadata?.startsWith(`${LASTING_OFFSET.metadata}{`)) return {}
  try {
    const note = JSON.parse(metadata.slice(LASTING_OFFSET.metadata.length)) as OffsetNote
    return (note.skip?.readUpTo ?? 0) <= end ? note : {}
  } catch {
    return {}
  }
}
