import type { BatchResult } from '../../model/batch'
import { MINUTE_MS } from '../../model/time/duration'
import { withRawMember } from '../../support/raw-json'
import { Failure, send } from './api'

/** These leave it open whether the command was applied. */
const UNKNOWN_OUTCOMES = ['disconnected', 'outcome_unknown']

/** After this long, the same action is meant as a new one. */
const REPEAT_WITHIN_MS = 5 * MINUTE_MS
/** By job id: the last command, if it got no answer. Sending the same again reuses its id, so that it is applied only once. */
const unanswered = new Map<unknown, { content: string; commandId: string; sentAt: number }>()

/** `crypto.randomUUID` is missing from a page that came over plain HTTP. */
export function randomId(): string {
  return Array.from(crypto.getRandomValues(new Uint8Array(12)), (byte) => byte.toString(16).padStart(2, '0')).join('')
}

/**
 * Sends one command, and resolves to what to tell the user: `done`, if it was applied just now. It goes as a batch of one,
 * since a browser would resolve an id such as `..` out of a path.
 */
export async function command(fields: Record<string, unknown>, done: string, payload?: string): Promise<string> {
  const content = JSON.stringify([{ ...fields, if_version: undefined }, payload])
  const last = unanswered.get(fields.job_id)
  const isRepeat = last?.content === content && Date.now() - last.sentAt < REPEAT_WITHIN_MS
  const commandId = isRepeat ? last.commandId : randomId()
  unanswered.set(fields.job_id, { content, commandId, sentAt: Date.now() })
  const json = JSON.stringify({ ...fields, command_id: commandId })

  try {
    const body = `[${payload ? withRawMember(json, 'payload', payload) : json}]`
    const [{ outcome, code, detail = '', field }] = (await send<{ results: [BatchResult] }>('POST', 'batch', body))
      .results
    if (code) throw new Failure(code, field === 'if_version' ? CHANGED_MEANWHILE : detail, field)
    if (outcome === 'accepted') return 'Kafka has the command, but no server has applied it yet.'
    unanswered.delete(fields.job_id)
    if (outcome !== 'unchanged') return done
    return isRepeat
      ? 'The earlier try had gone through, so it was not done again.'
      : 'It was so already, and nothing has changed.'
  } catch (failure) {
    if (!UNKNOWN_OUTCOMES.includes((failure as Failure).code) && !isRepeat) unanswered.delete(fields.job_id)
    throw failure
  }
}

const CHANGED_MEANWHILE =
  'Someone has changed the job since this was shown, so nothing was done. Look at it again first.'
