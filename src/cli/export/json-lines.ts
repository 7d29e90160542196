import { withRawMember } from '../../support/raw-json'
import { escapeUndecoded, hasUndecoded } from '../import/text'
import type { ExportedJob } from './exported-job'

/** The commands that recreate the job: an upsert, plus a pause if it is paused. */
export function jobLines({ fields, payload, isPaused }: ExportedJob): string {
  const fitsOnLine = !/[\r\n]/.test(payload) && !hasUndecoded(payload)
  const upsert = fitsOnLine
    ? withRawMember(JSON.stringify(fields), 'payload', payload)
    : JSON.stringify({ ...fields, raw_payload: payload })
  const pause = JSON.stringify({ job_id: fields.job_id, op: 'pause' })
  return escapeUndecoded(isPaused ? `${upsert}\n${pause}` : upsert)
}
