import { invalidField } from '../../../model/rejection'
import type { TailStart } from '../../../namespace/status-feeds'
import { quote } from '../../../support/invalid-value'

// A message's `id:` is the next offset in each of its stream's partitions, so any server can resume from it.

const RADIX = 36
const STREAM_ID = /^[\da-z]{1,10}(\.[\da-z]{1,10})*$/

export function streamIdOf(positions: Iterable<number>): string {
  return Array.from(positions, (offset) => offset.toString(RADIX)).join('.')
}

/**
 * Where a stream goes on after the message with that id. `ends` has the end of each of the stream's partitions, and
 * `lengths` how many it has had over the namespace's reshards. An older id leaves the later ones for the tail to add.
 */
export function startsAfter(id: string, ends: TailStart[], lengths: readonly number[]): TailStart[] {
  const offsets = id.split('.').map((offset) => parseInt(offset, RADIX))
  if (!STREAM_ID.test(id) || !lengths.includes(offsets.length)) {
    throw invalidField('Last-Event-ID', `${quote(id)} is not the id of a message from this stream`)
  }
  return offsets.map((offset, index) => ({ ...ends[index]!, offset: Math.min(offset, ends[index]!.offset) }))
}
