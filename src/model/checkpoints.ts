import { depthOf } from '../support/raw-json'
import { LIMITS } from './limits'

/** Null if a run may save this JSON. */
export function whyCheckpointIsRefused(json: string): string | null {
  const bytes = Buffer.byteLength(json)
  if (bytes > LIMITS.checkpointBytes) return `the checkpoint is ${bytes} bytes; the limit is ${LIMITS.checkpointBytes}`
  return depthOf(json) > LIMITS.payloadDepth
    ? `the checkpoint is nested more than ${LIMITS.payloadDepth} levels deep`
    : null
}
