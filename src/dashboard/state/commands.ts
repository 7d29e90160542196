import type { BatchResult } from '../../model/batch'
import { withRawMember } from '../../support/raw-json'
import { Failure, send } from './api'

/** These leave it open whether the command was applied. */
const UNKNOWN_OUTCOMES = ['disconnected', 'outcome_unknown']

/** By what they say: the ids of commands that were sent and not answered. Sending the same again reuses its id. */
const unanswered = new Map<string, string>()

/** `crypto.randomUUID` is missing from a page that came over plain HTTP. */
export function randomId(): string {
  return Array.from(crypto.getRandomValues(new Uint8Array(12)), (byte) => byte.toString(16).padStart(2, '0')).join('')
}

/**
 * Sends one command, and resolves to what to tell the user: `done`, if it was applied just now. It goes as a batch of one,
 * since a browser would resolve an id such as `..` out of a path.
 */
export async function command(fields: Record<string, unknown>, done: string, payload?: string): Promise<string> {
  const meaning = JSON.stringify([{ ...fields, if_version: undefined }, payload])
  const isRepeat = unanswered.has(meaning)
  if (!isRepeat) unanswered.set(meaning, randomId())
  const json = JSON.stringify({ ...fields, command_id: unanswered.get(meaning) })

  try {
    const body = `[${payload ? withRawMember(json, 'payload', payload) : json}]`
    const [{ outcome, code, detail = '', field }] = (await send<{ results: [BatchResult] }>('POST', 'batch', body))
      .results
    if (code) throw new Failure(code, field === 'if_version' ? CHANGED_MEANWHILE : detail, field)
    if (outcome === 'accepted') return 'Kafka has the command, but no server has applied it yet.'
    unanswered.delete(meaning)
    if (outcome !== 'unchanged') return done
    return isRepeat
      ? 'The earlier try had gone through, so it was not done again.'
      : 'It was so already, and nothing has changed.'
  } catch (failure) {
    if (!UNKNOWN_OUTCOMES.includes((failure as Failure).code) && !isRepeat) unanswered.delete(meaning)
    throw failure
  }
}

const CHANGED_MEANWHILE =
  'Someone has changed the job since this was shown, so nothing was done. Look at it again first.'
