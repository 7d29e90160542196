import { invalidField } from '../../../model/rejection'
import type { TailStart } from '../../../namespace/status-tail'
import { quote } from '../../../support/invalid-value'

// A message's `id:` is the next offset in each of its stream's partitions, so any server can resume from it.

const RADIX = 36
const STREAM_ID = /^[\da-z]{1,10}(\.[\da-z]{1,10})*$/

export function streamIdOf(positions: Iterable<number>): string {
  return Array.from(positions, (offset) => offset.toString(RADIX)).join('.')
}

/** Where a stream goes on after the message with that id. `ends` has the end of each of the stream's partitions. */
export function startsAfter(id: string, ends: TailStart[]): TailStart[] {
  const offsets = id.split('.').map((offset) => parseInt(offset, RADIX))
  if (!STREAM_ID.test(id) || offsets.length !== ends.length) {
    throw invalidField('Last-Event-ID', `${quote(id)} is not the id of a message from this stream`)
  }
  return ends.map((end, index) => ({ ...end, offset: Math.min(offsets[index]!, end.offset) }))
}
