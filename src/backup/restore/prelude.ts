// The inputs that a moment had yet to apply go to NS.inbox, and make each shard's prelude. Producers may already write to
// the new NS.jobs, and their commands must come after these.
import { shardOf } from '../../protocol/partition'
import { outboxKey } from '../../shard/format/keys'
import { messagesOf } from '../../shard/format/outbox'
import { OUTBOX_ROW, type OutboxRow } from '../../shard/format/values'
import { DamagedStore, type RowWrite } from '../../store/store'
import { FIRST_UNAPPLIED, isCommandApplied, senderOf } from '../applied'
import type { Entry, InputPlace, Row } from '../entries'
import type { Plan } from './plan'

export type InputKind = 'commands' | 'reports' | 'messages'
export const INPUT_KINDS: InputKind[] = ['commands', 'reports', 'messages']

export interface InboxRecord {
  shard: number
  record: RowWrite
}

/** Gives a source of messages the new namespace's id. Null if it is not one of the backup's namespace. */
export function renamedSource(source: string, { moment }: Plan, namespaceId: string): string | null {
  return source.startsWith(`${moment.namespaceId}.`) ? namespaceId + source.slice(moment.namespaceId.length) : null
}

export class Prelude {
  readonly counts: Record<InputKind, number> = { commands: 0, reports: 0, messages: 0 }
  /** By kind and partition. A backup that had to try again has saved some inputs twice. */
  private readonly lastOffsets = new Map<string, number>()

  constructor(
    private readonly plan: Plan,
    private readonly namespaceId: string,
  ) {}

  /** Call it with the entries in their order. */
  *recordsOf(entry: Entry): Generator<InboxRecord> {
    const { checkpoints } = this.plan
    if (entry.kind === 'messages') for (const record of entry.records) yield* this.messageRecords(record)
    for (const command of entry.kind === 'commands' ? entry.records : []) {
      if (this.isRepeat('commands', command) || isCommandApplied(checkpoints, command)) continue
      yield this.recordFor('commands', command.jobId, { restoredCommand: command })
    }
    for (const report of entry.kind === 'reports' ? entry.records : []) {
      if (this.isRepeat('reports', report) || report.offset < FIRST_UNAPPLIED.status(checkpoints, report.partition)) {
        continue
      }
      // The shard will give a later number to some other row.
      if (report.token > checkpoints[shardOf(report.jobId, checkpoints.length)]!.sequence) continue
      yield this.recordFor('reports', report.jobId, { restoredReport: report })
    }
  }

  private isRepeat(kind: InputKind, { partition, offset }: InputPlace): boolean {
    const name = `${kind}:${partition}`
    if (offset <= (this.lastOffsets.get(name) ?? -1)) return true
    this.lastOffsets.set(name, offset)
    return false
  }

  /** A report can overtake a command, so each kind is numbered by itself. */
  private recordFor(kind: InputKind, jobId: string, message: Record<string, object>): InboxRecord {
    const { moment, checkpoints } = this.plan
    const [shard, sequence] = [shardOf(jobId, checkpoints.length), this.counts[kind]++]
    const source = `${this.namespaceId}.${kind}-of-${moment.namespaceId}`
    return {
      shard,
      record: OUTBOX_ROW.row(outboxKey(shard, sequence), {
        source,
        sequence,
        envelopes: [{ jobIds: [jobId], message }],
      }),
    }
  }

  private *messageRecords({ key, value }: Row): Generator<InboxRecord> {
    const { moment, checkpoints } = this.plan
    const row = readRow(String(key), value)
    const source = row && renamedSource(row.source, this.plan, this.namespaceId)
    if (!row || !source) return
    // The inbox was saved after the shards, so it can have messages of steps that the moment does not have.
    const sender = senderOf(row.source, moment.namespaceId)
    if (sender !== null && row.sequence > (checkpoints[sender]?.sequence ?? 0)) return
    const receivers = new Set<number>()
    for (const { jobId, origin } of messagesOf(row)) {
      const shard = shardOf(jobId, checkpoints.length)
      if (origin.offset <= (checkpoints[shard]!.forwarded[origin.source] ?? -1)) continue
      receivers.add(shard)
      this.counts.messages++
    }
    for (const shard of receivers) yield { shard, record: OUTBOX_ROW.row(String(key), { ...row, source }) }
  }
}

/** Null for a record that no shard has written. A shard skips it too. */
function readRow(key: string, value: Buffer | null): OutboxRow | null {
  try {
    return value && OUTBOX_ROW.decode(key, value)
  } catch (error) {
    if (error instanceof DamagedStore) return null
    throw error
  }
}
