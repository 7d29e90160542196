import { digestOf } from '../support/digest'

/** Stands for a job that waits and one that it waits for. It shows neither id, so it can outlast the erasure of either. */
export function linkName(waiterId: string, awaitedId: string): string {
  return digestOf(`${waiterId}\0${awaitedId}`)
}

/** Adds names to the checksum of a set of them, or takes them out: their order does not count, and twice is as never. */
export function toggleNames(checksum: number, names: readonly string[]): number {
  return names.reduce((sum, name) => sum ^ (Buffer.from(name, 'base64url').readUInt32BE() >>> 1), checksum)
}

/** 36 bits. Two waiters that share a short name are both held, and never both let go. */
const SHORT_NAME_LENGTH = 6

/** One text for any number of a job's waiters, with spaces between their short names. */
export function waiterNamesOf(waiterIds: readonly string[], awaitedId: string): string {
  return waiterIds.map((waiterId) => linkName(waiterId, awaitedId).slice(0, SHORT_NAME_LENGTH)).join(' ')
}

export function namesWaiter(waiterNames: string, waiterId: string, awaitedId: string): boolean {
  return waiterNames.includes(waiterNamesOf([waiterId], awaitedId))
}
