import type { JobView } from '../model/job-view'
import { rawMember, withRawMember } from '../support/raw-json'

// A job over HTTP, with its payload, checkpoint and results embedded as they were sent.

export function encodeJob({ payload, history, checkpoint, ...job }: JobView): string {
  const attempts = history.map(({ result, ...attempt }) =>
    withRawMember(JSON.stringify(attempt), 'result', result ?? 'null'),
  )
  const start = withRawMember(JSON.stringify(job), 'checkpoint', checkpoint ?? 'null')
  return withRawMember(withRawMember(start, 'payload', payload), 'history', `[${attempts.join()}]`)
}

export function rawPayloadOf(jobJson: string): string {
  return rawMember(jobJson, 'payload') ?? 'null'
}
