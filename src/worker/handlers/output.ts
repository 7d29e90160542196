import type { Readable } from 'node:stream'
import { LIMITS } from '../../model/limits'
import { JsonText } from './handler'

// What a command prints or a webhook answers, of which only so much is kept.

/** Reads the whole stream. The function that it returns gives the text so far, or null if that is too long to keep. */
export function collect(stream: Readable): () => string | null {
  const chunks: Buffer[] = []
  let bytes = 0
  stream.on('data', (chunk: Buffer) => (bytes += chunk.length) <= LIMITS.resultBytes && chunks.push(chunk))
  return () => (bytes <= LIMITS.resultBytes ? Buffer.concat(chunks).toString().trim() : null)
}

/** As `collect`, but it keeps the end, which is where a failing command says why. */
export function collectEnd(stream: Readable, lengthMax: number): () => string {
  let end = ''
  stream.setEncoding('utf8').on('data', (text: string) => (end = (end + text).slice(-lengthMax)))
  return () => end.trim().toWellFormed()
}

/** JSON is the result itself, other text is a string, and nothing is no result. Null is output that was too long. */
export function resultOf(text: string | null): unknown {
  if (text === null) return new JsonText(null)
  if (text === '') return undefined
  try {
    JSON.parse(text)
    return new JsonText(text)
  } catch {
    return text
  }
}
