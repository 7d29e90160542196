import { hash } from 'node:crypto'

/** 132 bits, so that no two texts will share one. */
const DIGEST_LENGTH = 22

/** Stands for a text, which cannot be read from it. Stored keys depend on it, so it must never change. */
export function digestOf(text: string): string {
  return hash('sha256', text, 'base64url').slice(0, DIGEST_LENGTH)
}
