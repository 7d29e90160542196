import { randomBytes } from 'node:crypto'

/** 72 random bits in 12 characters, for an id that is stored once for each of many jobs. */
export function shortRandomId(): string {
  return randomBytes(9).toString('base64url')
}
