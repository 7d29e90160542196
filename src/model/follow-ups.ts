// The commands that a worker sends with a success.

import { rawMembers } from '../support/raw-json'
import { parseJson } from './command-document'
import { type LinkedJob, validLinksOf } from './cycles'
import { JOB_ID_KIND } from './dependencies'
import { isObject } from './field-readers'
import { LIMITS } from './limits'
import { invalidField } from './rejection'

export interface FollowUp {
  jobId: string
  /** As it was written, so that its payload stays so. */
  text: string
  links: LinkedJob | null
}

export function refuseExcessFollowUps(count: number, bytes: number): void {
  if (count <= LIMITS.followUps && bytes <= LIMITS.followUpsBytes) return
  const excess =
    count > LIMITS.followUps
      ? `${count} commands; the limit is ${LIMITS.followUps}`
      : `${bytes} bytes; the limit is ${LIMITS.followUpsBytes}`
  throw invalidField('follow_ups', `has ${excess}`, 'too_large')
}

/** Checks only what it takes to deliver each command. The rest is for the shard of the command's own job. */
export function splitFollowUps(json: string): FollowUp[] {
  refuseExcessFollowUps(0, Buffer.byteLength(json))
  const commands = parseJson(json, 'follow_ups')
  if (!Array.isArray(commands)) throw invalidField('follow_ups', 'must be a list of commands')
  refuseExcessFollowUps(commands.length, 0)
  return rawMembers(json).map(({ text }, index) => {
    const [command, field] = [commands[index] as unknown, `follow_ups[${index}].job_id`]
    if (!isObject(command) || command.job_id == null) throw invalidField(field, 'is required')
    const jobId = JOB_ID_KIND.read(field, command.job_id)
    return { jobId, text, links: validLinksOf(jobId, command) }
  })
}
