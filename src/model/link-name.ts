import { digestOf } from '../support/digest'

/** Stands for a job that waits and one that it waits for. It shows neither id, so it can outlast the erasure of either. */
export function linkName(waiterId: string, awaitedId: string): string {
  return digestOf(`${waiterId}\0${awaitedId}`)
}

/** Adds names to the checksum of a set of them, or takes them out: their order does not count, and twice is as never. */
export function toggleNames(checksum: number, names: readonly string[]): number {
  return names.reduce((sum, name) => sum ^ (Buffer.from(name, 'base64url').readUInt32BE() >>> 1), checksum)
}
