// Records from the jobs, status and inbox topics, as the core's inputs.
import type { Gap } from '../../kafka/log'
import { headerOf, type LogRecord } from '../../kafka/log-records'
import { readAllowedTypes } from '../../model/access'
import { calendarNameOf } from '../../model/calendar'
import type { Report } from '../../model/events'
import { sanitize } from '../../model/field-readers'
import { LIMITS } from '../../model/limits'
import type { LiveConfig } from '../../model/live-config'
import { Rejection } from '../../model/rejection'
import { TIME_MAX, zoneWrittenIn } from '../../model/time/time'
import { hasOptedOut } from '../../model/type-settings'
import { ACTOR_HEADER, decodeCommand, REQUEST_HEADER, TYPES_HEADER, VIEW_HEADER } from '../../protocol/commands'
import { JSON_ONLY } from '../../protocol/encoding/encoding'
import { shardOf } from '../../protocol/partition'
import { decodeEvent, isReport, readReport } from '../../protocol/records'
import { readUsualReport } from '../../protocol/usual-records'
import { readTrace } from '../../support/telemetry/trace-context'
import type { Checkpoint } from '../core/persist/checkpoint'
import type { CommandTask, LoggedInput, Origin, ReportTask } from '../core/tasks'
import { readOutboxRow, type RestoredCommand } from '../format/outbox'
import type { Environment } from './environment'
import { readForwarded } from './forwarded-records'
import { possibleHomesOf } from './misplaced/homes'

type Decoding = Pick<Environment, 'avro' | 'namespaceId'>

/** For records that were made from a message. */
const PLAIN: Decoding = { avro: JSON_ONLY, namespaceId: '' }

export function commandInput(record: LogRecord, now: number, { avro, namespaceId }: Decoding): CommandTask {
  const { jobId, command, commandId } = decodeCommand(record, avro)
  const trace = readTrace((name) => headerOf(record, name))
  const [origin, actor] = [readForwarded(record, namespaceId), headerOf(record, ACTOR_HEADER)]
  const committedAt = validTime(origin?.committedAt ?? record.timestamp) ?? now
  return {
    kind: 'command',
    jobId,
    command:
      trace && !(command instanceof Rejection) ? { ...command, changes: { ...command.changes, trace } } : command,
    commandId,
    sentAt: validTime(origin?.sentAt ?? record.producerTimestamp) ?? committedAt,
    committedAt,
    readAt: now,
    offset: record.offset,
    requestId: headerOf(record, REQUEST_HEADER) ?? null,
    wantsView: headerOf(record, VIEW_HEADER) !== undefined,
    actor: actor && sanitize(actor.slice(0, LIMITS.actorLength)),
    allowedTypes: readAllowedTypes(headerOf(record, TYPES_HEADER)),
    source: record,
    origin,
  }
}

/** Stands for all the commands in a batch that cannot be decoded, so that their loss is kept as any refusal is. */
export function unreadableBatchInput({ topic, partition, from, to }: Gap, now: number): CommandTask {
  const where = `offsets ${from} to ${to - 1} of partition ${partition} of ${topic}`
  const message = `the commands at ${where} are in a batch that is damaged, or too large once decompressed`
  return {
    kind: 'command',
    jobId: '',
    command: new Rejection('unreadable_batch', message),
    commandId: null,
    sentAt: now,
    committedAt: 0,
    readAt: now,
    offset: from,
    requestId: null,
    wantsView: false,
    origin: null,
  }
}

/** Call it for a record whose key allows that it is this shard's. Where the key allows two shards, the job's id decides. */
export function isCommandFor(
  { shard, shardCount }: Environment,
  { jobId }: CommandTask,
  { key }: LogRecord,
  partition: number,
): boolean {
  return possibleHomesOf(key, partition, shardCount).length === 1 || shardOf(jobId, shardCount) === shard
}

/** A server's own event is no input, but it is not garbage either. */
export function reportInput(record: LogRecord, { avro, namespaceId }: Decoding): ReportTask | 'event' | 'garbage' {
  let report = readUsualReport(record.value)
  if (!report) {
    const event = decodeEvent(record.value, avro)
    if (event && !isReport(event)) return event.event_id == null ? 'garbage' : 'event'
    report = event && readReport(event)
  }
  if (!report) return 'garbage'
  return {
    kind: 'report',
    jobId: report.job_id,
    report,
    offset: record.offset,
    origin: readForwarded(record, namespaceId),
  }
}

/** The messages in a record of the inbox. Throws DamagedStore if no shard has written the record. */
export function inboxInputs(
  { key, value, offset }: Pick<LogRecord, 'key' | 'value' | 'offset'>,
  now: number,
  idPrefix: string,
): (LoggedInput & { origin: Origin })[] {
  return Array.from(readOutboxRow(String(key), value ?? Buffer.alloc(0)), ({ jobId, message, origin }) => {
    if (message.kind === 'restoredCommand') return { ...commandInput(recordOf(message, offset), now, PLAIN), origin }
    if (message.kind === 'restoredReport') {
      const [token, follow_ups] = [idPrefix + message.token, message.followUps ?? undefined]
      const report = { ...(JSON.parse(message.report) as Report), token, follow_ups }
      return { kind: 'report', jobId, report, offset, origin }
    }
    if (message.kind !== 'followUp') return { ...message, jobId, offset, origin, readAt: now }
    const { sentBy, sentAt, allowedTypes } = message
    const source = { key: Buffer.from(jobId), value: Buffer.from(message.command), headers: [] }
    const { command, commandId } = decodeCommand(source, JSON_ONLY)
    // It has no place among the commands on the jobs topic, so it says nothing of how far those have been applied.
    const times = { sentAt, committedAt: 0, readAt: now }
    return {
      kind: 'command',
      jobId,
      command,
      commandId,
      ...times,
      offset,
      requestId: null,
      wantsView: false,
      sentBy,
      allowedTypes,
      source,
      origin,
    }
  })
}

/** The messages in a record of the inbox that are for this shard. */
export function ownInboxInputs(
  record: LogRecord,
  now: number,
  { namespaceId, shard, shardCount }: Environment,
  { splits }: Pick<Checkpoint, 'splits'>,
): LoggedInput[] {
  const lastSplit = splits.at(-1)
  return inboxInputs(record, now, `${namespaceId}.${shard}.`).flatMap((input): LoggedInput | [] => {
    // An earlier namespace of the same name may have left messages.
    if (!input.origin.source.startsWith(`${namespaceId}.`)) return []
    if (!lastSplit || shardOf(input.jobId, shardCount) === shard) return input
    // It was sent before a cut-over. Such a message is all that points to its pages, of which this shard has copies.
    const hasPages = input.kind === 'notify' && input.isLast && input.page <= lastSplit.sequence
    return hasPages
      ? { kind: 'prune', jobId: '', rows: 'waiterPages', page: input.page, offset: input.offset, origin: null }
      : []
  })
}

function recordOf({ key, value, headers, sentAt, committedAt }: RestoredCommand, offset: number): LogRecord {
  const list = Object.entries(headers).map(([name, text]) => ({ name, value: Buffer.from(text) }))
  return { offset, timestamp: committedAt, producerTimestamp: sentAt, key, value, headers: list }
}

/** Whether the command names a setting that this server has not read yet, if it exists at all. */
export function needsUnknownSetting(input: LoggedInput, { types, calendars }: LiveConfig): boolean {
  if (input.kind !== 'command' || input.command instanceof Rejection) return false
  const { priority, type, calendar = null, timezone, runAt, startAt } = input.command.changes
  const calendarName = calendarNameOf(calendar)
  if (calendarName !== null) {
    const known = calendars.byName.get(calendarName)
    // The calendar may have been given a zone a moment ago.
    if (!known || (known.needsJobZone && (timezone ?? zoneWrittenIn(runAt ?? startAt)) === null)) return true
  }
  return priority != null && priority !== 'normal' && (type == null || hasOptedOut(types.get(type)))
}

function validTime(timestamp: number): number | null {
  return timestamp > 0 && timestamp <= TIME_MAX ? timestamp : null
}
