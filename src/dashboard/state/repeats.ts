// A change whose answer was lost may have been made. Sending it again must then not make it twice, nor say that it failed.
import { MINUTE_MS } from '../../model/time/duration'
import { type Failure, send } from './api'

/** After this long, the same action is meant as a new one. */
const REPEAT_WITHIN_MS = 5 * MINUTE_MS
/** By what they asked for. */
const unanswered = new Map<string, { id: string; sentAt: number }>()

/** `crypto.randomUUID` is missing from a page that came over plain HTTP. */
export function randomId(): string {
  return Array.from(crypto.getRandomValues(new Uint8Array(12)), (byte) => byte.toString(16).padStart(2, '0')).join('')
}

/** Gives `attempt` a new id, or that of an earlier try of the same `content` which got no answer. */
export async function repeatable<Answer>(
  content: unknown,
  attempt: (id: string, isRepeat: boolean) => Promise<Answer>,
): Promise<Answer> {
  const key = JSON.stringify(content)
  const last = unanswered.get(key)
  const isRepeat = last !== undefined && Date.now() - last.sentAt < REPEAT_WITHIN_MS
  const id = isRepeat ? last.id : randomId()
  unanswered.set(key, { id, sentAt: Date.now() })
  try {
    const answer = await attempt(id, isRepeat)
    unanswered.delete(key)
    return answer
  } catch (failure) {
    // The refusal of a repeat says nothing about the first try.
    if (!(failure as Failure).isOutcomeUnknown && !isRepeat) unanswered.delete(key)
    throw failure
  }
}

/** Starts a bulk operation or a redrive. A repeat gets the first try's answer. */
export function startOperation(path: string, request: object): Promise<{ id: string; matched: number }> {
  return repeatable([path, request], (request_id) => send('POST', path, { ...request, request_id }))
}

/** Deletes something. A repeat that finds it gone has succeeded. */
export function remove(path: string): Promise<void> {
  return repeatable(['DELETE', path], async (_, isRepeat) => {
    await send('DELETE', path, {}).catch((failure: Failure) => {
      if (!isRepeat || failure.code !== 'not_found') throw failure
    })
  })
}
