// The outermost stage of a worker that has a codec. Middleware and handlers see only plain values.
import { type Codec, type CodecContext, transform } from '../../client/codec'
import { stringifyExact } from '../../support/exact-json'
import { messageOf } from '../../support/logger'
import type { AttemptDetails } from '../messages'
import { throwIfError } from './error-text'
import { type Handler, isSnooze, JsonText } from './handler'
import { RunningAttempt } from './running-attempt'

/** Decoding can take long, so `mayStart` is asked after it. If it says no, it has ended the attempt. */
export function withCodec(handle: Handler, codec: Codec, mayStart: (job: RunningAttempt) => boolean): Handler {
  return async (attempt) => {
    const job = attempt as RunningAttempt
    const { jobId } = job
    const rawPayload = await transform(codec, 'decode', job.rawPayload, { jobId, kind: 'payload' })
    const details = await decodedDetails(RunningAttempt.detailsOf(job), codec)
    if (RunningAttempt.abortCauseOf(job) !== undefined || !mayStart(job)) return undefined
    RunningAttempt.takeInputs(job, details, rawPayload)

    const result = throwIfError(await handle(job))
    if (isSnooze(result)) return result
    await RunningAttempt.encodeFollowUps(job)
    if (result === undefined) return result
    try {
      const json = result instanceof JsonText ? result.text : stringifyExact(result)
      return new JsonText(json == null ? null : await transform(codec, 'encode', json, { jobId, kind: 'result' }))
    } catch (error) {
      // The work is done, so this must not fail the attempt.
      job.log('the result was dropped:', messageOf(error))
      return new JsonText(null)
    }
  }
}

async function decodedDetails(details: AttemptDetails, codec: Codec): Promise<AttemptDetails> {
  const { jobId, waitFields, saved } = details
  const decode = async (json: string | undefined, context: CodecContext): Promise<string | undefined> =>
    json && transform(codec, 'decode', json, context)
  const results = Object.entries(waitFields?.results ?? {})
  for (const entry of results) entry[1] = (await decode(entry[1], { jobId: entry[0], kind: 'result' }))!
  return {
    ...details,
    waitFields: waitFields?.results ? { ...waitFields, results: Object.fromEntries(results) } : waitFields,
    saved: {
      checkpoint: await decode(saved?.checkpoint, { jobId, kind: 'checkpoint' }),
      callback: await decode(saved?.callback, { jobId, kind: 'callback' }),
    },
  }
}
