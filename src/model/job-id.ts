import { quote } from '../support/invalid-value'
import { readId, readJobId } from './field-readers'
import { LIMITS } from './limits'
import { invalidField } from './rejection'

// An id such as `{acme}invoice-42` has the key `acme`. All of a key's jobs live on one shard.

const KEYED_ID = /^\{([^}]+)\}./s

/** Null unless the id has both a key and some text after it: `{acme}` alone has no key. */
export function keyOfJobId(jobId: string): string | null {
  return jobId.startsWith('{') ? (KEYED_ID.exec(jobId)?.[1] ?? null) : null
}

/** Jobs for which this is the same have the same shard, so their commands keep their order. */
export function homeNameOf(jobId: string): string {
  return keyOfJobId(jobId) ?? jobId
}

/** A record key that all of a key's commands can share, so that any partitioner keeps them in order. */
export function recordKeyOf(key: string): string {
  return `{${key}}`
}

export function readKey(value: unknown): string {
  const key = readId('key', value, LIMITS.keyBytes)
  if (key.includes('}')) throw invalidField('key', `${quote(key)} has a "}", which would end the key in a job id`)
  return key
}

/** Makes an id for a command that has none. `key` is the command's unchecked `key` field, which may be absent. */
export function newJobId(key: unknown, name: string): string {
  return key == null ? name : readJobId(`{${readKey(key)}}${name}`)
}

export function refuseOtherKey(jobId: string, key: string): void {
  const keyInId = KEYED_ID.exec(jobId)?.[1]
  if (keyInId === key) return
  const name = keyInId === undefined ? jobId : jobId.slice(`{${keyInId}}`.length)
  const rightId = JSON.stringify(`{${key}}${name}`)
  throw invalidField('key', `is ${quote(key)}, which the id ${quote(jobId)} does not have: write the id as ${rightId}`)
}
