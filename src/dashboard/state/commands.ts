import type { BatchResult } from '../../model/batch'
import { withRawMember } from '../../support/raw-json'
import { Failure, send } from './api'
import { beginTry } from './repeats'

/**
 * Sends one command, and resolves to what to tell the user: `done`, if it was applied just now. It goes as a batch of one,
 * since a browser would resolve an id such as `..` out of a path.
 */
export async function command(fields: Record<string, unknown>, done: string, payload?: string): Promise<string> {
  const content = JSON.stringify([{ ...fields, if_version: undefined }, payload])
  const { id: commandId, isRepeat, settle } = beginTry(`job ${String(fields.job_id)}`, content)
  const json = JSON.stringify({ ...fields, command_id: commandId })

  try {
    const body = `[${payload ? withRawMember(json, 'payload', payload) : json}]`
    const [{ outcome, code, detail = '', field }] = (await send<{ results: [BatchResult] }>('POST', 'batch', body))
      .results
    if (code) throw new Failure(code, field === 'if_version' ? CHANGED_MEANWHILE : detail, field)
    if (outcome === 'accepted') return 'Kafka has the command, but no server has applied it yet.'
    settle()
    if (outcome !== 'unchanged') return done
    return isRepeat ? `${done} The earlier try had gone through.` : 'It was so already, and nothing has changed.'
  } catch (failure) {
    if (!(failure as Failure).isOutcomeUnknown && !isRepeat) settle()
    throw failure
  }
}

const CHANGED_MEANWHILE =
  'Someone has changed the job since this was shown, so nothing was done. Look at it again first.'
