// A change whose answer was lost may have been made. Sending it again must then not make it twice, nor say that it failed.
import { MINUTE_MS } from '../../model/time/duration'

/** After this long, the same request is meant as a new one. */
const REPEAT_WITHIN_MS = 5 * MINUTE_MS

/** `crypto.randomUUID` is missing from a page that came over plain HTTP. */
export function randomId(): string {
  return Array.from(crypto.getRandomValues(new Uint8Array(12)), (byte) => byte.toString(16).padStart(2, '0')).join('')
}

/** One sending of a request. */
export interface Try {
  /** A repeat has the id of the first try, by which the servers know it. */
  id: string
  isRepeat: boolean
  /** Call it once the request's outcome is known. */
  settle: () => void
}

/** By subject: the last request about it, while its outcome is not known. */
const unsettled = new Map<string, { content: string; id: string; sentAt: number }>()

/** A request is a repeat only if no other about the same `subject` has been sent since, which may have undone it. */
export function beginTry(subject: string, content: string): Try {
  const last = unsettled.get(subject)
  const isRepeat = last?.content === content && Date.now() - last.sentAt < REPEAT_WITHIN_MS
  const id = isRepeat ? last.id : randomId()
  unsettled.set(subject, { content, id, sentAt: Date.now() })
  return { id, isRepeat, settle: () => void (unsettled.get(subject)?.id === id && unsettled.delete(subject)) }
}
