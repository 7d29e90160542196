// Jobs and events with their values decoded. One that cannot be, as after its key was destroyed, must not end a list.
import { parseExact, stringifyExact } from '../support/exact-json'
import { type Codec, type CodecContext, type CodecError, transform } from './codec'
import type { Job, JobEvent } from './views'

export async function decodedValue(codec: Codec | undefined, value: unknown, context: CodecContext): Promise<unknown> {
  return codec && value != null ? parseExact(await transform(codec, 'decode', stringifyExact(value)!, context)) : value
}

export async function decodedJob<Given extends Job | null>(codec: Codec | undefined, job: Given): Promise<Given> {
  if (!codec || !job || job.target) return job
  const decode = decoderFor(codec, job)
  job.payload = await decode(job.payload, 'payload')
  job.rawPayload = stringifyExact(job.payload) ?? job.rawPayload
  job.checkpoint = await decode(job.checkpoint, 'checkpoint')
  for (const attempt of job.history) attempt.result = await decode(attempt.result, 'result')
  return job
}

export async function decodedEvent(codec: Codec | undefined, event: JobEvent): Promise<JobEvent> {
  if (!codec) return event
  const decode = decoderFor(codec, event)
  for (const kind of ['result', 'checkpoint'] as const) {
    if (event[kind] != null) event[kind] = await decode(event[kind], kind)
  }
  return event
}

function decoderFor(
  codec: Codec,
  view: Job | JobEvent,
): (value: unknown, kind: CodecContext['kind']) => Promise<unknown> {
  return (value, kind) =>
    decodedValue(codec, value, { jobId: view.jobId, kind }).catch((error: CodecError) => {
      view.decodeError ??= error
    })
}
