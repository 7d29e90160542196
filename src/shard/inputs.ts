import { LIMITS } from '../model/limits'
import { Rejection } from '../model/rejection'
import { readTrace, type Trace, withTrace } from '../model/trace'
import { decodeCommand, REQUEST_HEADER, VIEW_HEADER } from '../protocol/commands'
import type { AvroSource, Encoder } from '../protocol/encoding'
import { headerOf, type LogRecord, type OutgoingRecord } from '../protocol/log-records'
import { decodeEvent, encodeEvent, isReport, readReport } from '../protocol/records'
import { TIME_MAX } from '../schedule/time'
import type { CommandTask, Origin, ReportTask } from './core/tasks'

// Records from the jobs and status topics, as the core's inputs.

const ORIGIN_HEADER = 'duewheel-origin'

export function commandInput(record: LogRecord, now: number, avro: AvroSource): CommandTask {
  const { jobId, command, commandId } = decodeCommand(record, avro)
  const trace = traceOf(record)
  const sentAt = record.timestamp > 0 && record.timestamp <= TIME_MAX ? record.timestamp : now
  return {
    kind: 'command',
    jobId,
    command:
      trace && !(command instanceof Rejection) ? { ...command, changes: { ...command.changes, trace } } : command,
    commandId,
    sentAt,
    requestId: headerOf(record, REQUEST_HEADER) ?? null,
    wantsView: headerOf(record, VIEW_HEADER) !== undefined,
    origin: originOf(record),
  }
}

/** A server's own event is no input, but it is not garbage either. */
export function reportInput(record: LogRecord, avro: AvroSource): ReportTask | 'event' | 'garbage' {
  const event = decodeEvent(record.value, avro)
  if (event && !isReport(event)) return event.event_id == null ? 'garbage' : 'event'
  const report = event && readReport(event)
  return report ? { kind: 'report', jobId: report.job_id, report, origin: originOf(record) } : 'garbage'
}

/** The copy of a misplaced record for its home shard, or null if it is so bad that it is best refused on the spot. */
export function forwardedCopy(
  input: CommandTask | ReportTask,
  record: LogRecord,
  { source, offset }: Origin,
  encoder: Encoder,
): OutgoingRecord | null {
  const headers = [{ name: ORIGIN_HEADER, value: `${source}@${offset}` }]
  if (input.kind === 'report') return { ...encodeEvent(input.report, encoder), headers }
  const hasNoHome = input.command instanceof Rejection && !record.key?.equals(Buffer.from(input.jobId))
  if (hasNoHome || (record.value?.length ?? 0) > LIMITS.commandBytes) return null
  return { key: record.key, value: record.value, timestamp: input.sentAt, headers: withTrace(headers, traceOf(record)) }
}

function traceOf(record: LogRecord): Trace | null {
  return readTrace((name) => headerOf(record, name))
}

function originOf(record: LogRecord): Origin | null {
  const [, source, offset] =
    /^((?:jobs|status):\d{1,5}\.\d{1,5})@(\d{1,15})$/.exec(headerOf(record, ORIGIN_HEADER) ?? '') ?? []
  return source === undefined ? null : { source, offset: Number(offset) }
}
