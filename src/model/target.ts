import { quote } from '../support/invalid-value'
import { readId, readString } from './field-readers'
import { invalidField } from './rejection'

/** Where a delayed message is published, in place of an execution. */
export interface Target {
  topic: string
  key: string | null
  keyEncoding: 'text' | 'base64'
  /** How the payload is published: as the JSON that was sent, or as the text or bytes that a string payload holds. */
  encoding: 'json' | 'text' | 'base64'
}

/** The default type of a job that has a target. */
export const MESSAGE_TYPE = 'message'

const KEY_BYTES_MAX = 4096
const TOPIC_LENGTH_MAX = 249
const BASE64 = /^[\w+/-]*={0,2}$/

export function readTargetTopic(field: string, value: unknown): string {
  const topic = readId(field, value, TOPIC_LENGTH_MAX)
  if (!/^[\w.-]+$/.test(topic)) throw invalidField(field, `${quote(topic)} may have only A-Z a-z 0-9 . _ -`)
  return topic
}

export function readTargetKey(field: string, value: unknown): string {
  const key = readString(field, value).toWellFormed()
  if (Buffer.byteLength(key) > KEY_BYTES_MAX) throw invalidField(field, `is over ${KEY_BYTES_MAX} bytes`, 'too_large')
  return key
}

export function checkTargetKey({ key, keyEncoding }: Target): void {
  if (key && keyEncoding === 'base64' && !BASE64.test(key)) throw invalidField('target.key', 'is not base64')
}

export function messageKeyOf({ key, keyEncoding }: Target): Buffer | null {
  return key === null ? null : Buffer.from(key, keyEncoding === 'text' ? 'utf8' : keyEncoding)
}

/** The record's value, or null for a tombstone. Throws a Rejection if the payload does not fit the encoding. */
export function valueOf({ encoding }: Target, payload: Buffer): Buffer | null {
  if (payload.length === 'null'.length && String(payload) === 'null') return null
  if (encoding === 'json') return payload
  const text: unknown = JSON.parse(String(payload))
  if (typeof text !== 'string' || (encoding === 'base64' && !BASE64.test(text))) {
    throw invalidField('payload', `must be a string of ${encoding}, as target.encoding says`)
  }
  return Buffer.from(text, encoding === 'text' ? 'utf8' : encoding)
}

// A lane is the destination of a job's runs. Its name is the job's type, such as `email`, or with a target the type and
// the topic, such as `message>orders`.

export function laneName(type: string, target: Target | null): string {
  return target ? `${type}>${target.topic}` : type
}

export function splitLaneName(name: string): { type: string; topic: string | undefined } {
  const [type = '', topic] = name.split('>')
  return { type, topic }
}
