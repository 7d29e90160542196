import { randomUUID } from 'node:crypto'
import type { OutgoingRecord } from '../kafka/log-records'
import { parseJson } from '../model/command-document'
import { isObject, readInteger, readString } from '../model/field-readers'

// How `duewheel upgrade` and the servers agree on a new format, through the config topic.
//
// Format 2 puts an id such as `{acme}invoice-42` on another shard, so no such job may be stored when the format
// changes. A scan alone cannot show that, since a job could arrive just after it. So an upgrade has three parts:
//
// 1. `upgrade/ID` is the request. While it is pending, a shard stops reading commands at the first one with such an id.
// 2. `upgrade/ID/SHARD` is a shard's answer, written after it has seen the request: the jobs that would have to move.
// 3. `upgrade/ID/decision-RANDOM` gives the new format, or null to cancel. Servers cancel a request that is left
//    pending, so two decisions can race. The first counts, and the random key keeps compaction from removing it.

export interface PendingUpgrade {
  id: string
  format: number
  /** After this long, a server cancels the upgrade. */
  timeoutMs: number
  /** For each shard that has answered: some of the jobs that would have to move. */
  movingJobIds: Map<number, string[]>
}

/** The state that the upgrade records add up to. */
export class Upgrades {
  /** The highest format that an upgrade has decided on. */
  format = 1
  /** A new request replaces one that is still pending. */
  pending: PendingUpgrade | null = null

  /** `part` is what follows the id in the record's key. */
  apply(id: string, part: string, json: string): void {
    const values = parseJson(json, 'the value')
    if (!isObject(values)) throw new Error('the value is not an object')
    const { timeoutMs, format, jobIds } = values
    if (part === '') {
      const request = { id, format: readFormat(format), timeoutMs: readInteger('timeoutMs', timeoutMs, 1, 2 ** 53) }
      // If two upgrades start together, one's request may arrive after the other has finished. Ignore that request.
      if (request.format > this.format) this.pending = { ...request, movingJobIds: new Map() }
      return
    }
    if (id !== this.pending?.id) return
    if (part.startsWith('decision-')) {
      if (format !== null) this.format = Math.max(this.format, readFormat(format))
      this.pending = null
      return
    }
    if (!Array.isArray(jobIds)) throw new Error('jobIds is not a list')
    const shard = readInteger('shard', Number(part), 0, 2 ** 31)
    this.pending.movingJobIds.set(
      shard,
      jobIds.map((jobId) => readString('jobIds', jobId)),
    )
  }
}

/** A row's format is one byte. */
function readFormat(value: unknown): number {
  return readInteger('format', value, 1, 255)
}

export function upgradeRequest(id: string, format: number, timeoutMs: number): OutgoingRecord {
  return { key: `upgrade/${id}`, value: JSON.stringify({ format, timeoutMs }) }
}

export function upgradeAnswer(id: string, shard: number, jobIds: string[]): OutgoingRecord {
  return { key: `upgrade/${id}/${shard}`, value: JSON.stringify({ jobIds }) }
}

export function upgradeDecision(id: string, format: number | null): OutgoingRecord {
  return { key: `upgrade/${id}/decision-${randomUUID().slice(-12)}`, value: JSON.stringify({ format }) }
}
