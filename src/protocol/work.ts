// Executions and reports as workers over HTTP see them. Where a record on Kafka has JSON inside a string, these have the
// JSON itself. It is cut out of the text and spliced into it, so that no number is rewritten.
import { isUtf8 } from 'node:buffer'
import { type AllowedTypes, refuseChangesOfOtherTypes } from '../model/access'
import { whyCheckpointIsRefused } from '../model/checkpoints'
import { readCommand } from '../model/command'
import { parseCommandDocument, parseJson, refuseOversizedCommand } from '../model/command-document'
import type { Execution, Report, StatusEvent } from '../model/events'
import { isObject, readChoice, refuseUnknown } from '../model/field-readers'
import { splitFollowUps } from '../model/follow-ups'
import { LIMITS } from '../model/limits'
import { invalidField, Rejection } from '../model/rejection'
import { readPackageJson } from '../support/package-files'
import { arrayElements, rawMember, rawMembers, withRawMember } from '../support/raw-json'
import { encodeCommand } from './commands'
import { readReport } from './records'

export const REMOTE_REPORT_NAMES = [
  'attempt.heartbeat',
  'attempt.succeeded',
  'attempt.failed',
  'attempt.snoozed',
] as const

/** A report may also repeat its execution's fields, since copying those is the easiest way to name the attempt. */
const REPORT_FIELD_NAMES = [
  ...['event', 'at', 'owner', 'started_at', 'duration_ms', 'progress', 'logs', 'result', 'result_dropped'],
  ...['follow_ups', 'error', 'code', 'stack', 'retry', 'delay_ms', 'hold_key', 'handed_back', 'headers', 'lease_ms'],
  ...Object.keys((readPackageJson('schemas/execution.schema.json') as { properties: object }).properties),
]

export interface RemoteExecution {
  execution: Execution
  headers: Record<string, string> | null
}

/** Payloads stay bytes: to decode and encode them again took a twelfth of the server's time. */
export function encodeClaimAnswer(claimed: readonly RemoteExecution[], leaseMs: number, waitedMs: number): Buffer {
  const parts: Buffer[] = [Buffer.from(`{"waited_ms":${waitedMs},"executions":[`)]
  for (const [index, { execution, headers }] of claimed.entries()) {
    const { results, payload, checkpoint, callback } = execution
    const fields: Record<string, unknown> = {
      ...execution,
      results: undefined,
      payload: undefined,
      checkpoint: undefined,
      callback: undefined,
      headers: headers ?? {},
      lease_ms: leaseMs,
    }
    // Avro has a null where JSON has no field.
    for (const name in fields) fields[name] ??= undefined
    let head = JSON.stringify(fields)
    if (results) head = withRawMember(head, 'results', objectOfTexts(results))
    if (checkpoint) head = withRawMember(head, 'checkpoint', checkpoint)
    if (callback) head = withRawMember(head, 'callback', callback)
    parts.push(Buffer.from(`${index > 0 ? '},' : ''}${head.slice(0, -1)},"payload":`), payload)
  }
  parts.push(Buffer.from(claimed.length > 0 ? '}]}' : ']}'))
  return Buffer.concat(parts)
}

function objectOfTexts(texts: Record<string, string>): string {
  return `{${Object.entries(texts)
    .map(([name, json]) => `${JSON.stringify(name)}:${json}`)
    .join()}}`
}

export function decodeClaimAnswer(json: string): { executions: RemoteExecution[]; waitedMs: number } {
  const list = rawMember(json, 'executions')
  if (!list?.startsWith('[')) throw new Error('the answer is not from a duewheel server')
  const executions = rawMembers(list).map(({ text }) => {
    const members = rawMembers(text).map(({ name, text }) => [name, memberOf(name, text)])
    const { headers, ...execution } = Object.fromEntries(members) as Execution & { headers: Record<string, string> }
    return { execution, headers: Object.keys(headers).length > 0 ? headers : null }
  })
  return { executions, waitedMs: Number(rawMember(json, 'waited_ms')) }
}

function memberOf(name: string, json: string): unknown {
  if (name === 'payload') return Buffer.from(json)
  if (name === 'checkpoint' || name === 'callback') return json
  if (name === 'results') return Object.fromEntries(rawMembers(json).map(({ name, text }) => [name, text]))
  return JSON.parse(json)
}

export function encodeRemoteReport({ result, follow_ups, checkpoint, ...fields }: Report): string {
  let json = JSON.stringify(fields)
  if (result !== undefined) json = withRawMember(json, 'result', result)
  if (checkpoint !== undefined) json = withRawMember(json, 'checkpoint', checkpoint)
  return follow_ups === undefined ? json : withRawMember(json, 'follow_ups', follow_ups)
}

/** Throws a Rejection if any report has an unknown field, or does not say what it is about. As on Kafka, a bad value is left out. */
export function decodeRemoteReports(body: Buffer, allowedTypes: AllowedTypes = null): Report[] {
  if (!isUtf8(body)) throw new Rejection('invalid_json', 'the body is not UTF-8 text')
  const [, list] = /^\{\s*"reports"\s*:\s*(\[.*\])\s*\}$/s.exec(body.toString().trim()) ?? []
  if (list === undefined) throw invalidField('reports', 'is required, and is the only field: send {"reports": [...]}')
  const reports: Report[] = []
  // One by one, since 8 MiB of nested arrays would take seconds and half a gigabyte to parse.
  for (const element of arrayElements(list)) {
    const field = `reports[${reports.length}]`
    if (!element) throw new Rejection('invalid_json', 'the body is not valid JSON: its brackets do not match')
    if (reports.length === LIMITS.requestReports) {
      throw invalidField('reports', `has too many reports; the limit is ${LIMITS.requestReports}`, 'too_large')
    }
    if (element.text.length > LIMITS.reportBytes) {
      throw invalidField(field, `is over ${LIMITS.reportBytes} bytes`, 'too_large')
    }
    reports.push(decodeRemoteReport(element.text, field, allowedTypes))
  }
  return reports
}

function decodeRemoteReport(json: string, field: string, allowedTypes: AllowedTypes): Report {
  const fields = parseJson(json, field)
  if (!isObject(fields)) throw invalidField(field, 'must be an object')
  refuseUnknown(fields, REPORT_FIELD_NAMES, `${field}.`)
  readChoice(`${field}.event`, fields.event, REMOTE_REPORT_NAMES)
  if (fields.result != null) fields.result = rawMember(json, 'result')
  if (fields.follow_ups != null) fields.follow_ups = rawMember(json, 'follow_ups')
  if (fields.checkpoint != null) fields.checkpoint = checkedCheckpoint(rawMember(json, 'checkpoint')!, field)
  const report = readReport(fields as unknown as StatusEvent)
  if (!report) throw invalidField(field, 'needs the job_id, scheduled_time and token of its execution, unchanged')
  if (allowedTypes !== null) report.allowed_types = allowedTypes
  return report.follow_ups === undefined ? report : withCheckedFollowUps(report)
}

function checkedCheckpoint(json: string, field: string): string {
  const cause = whyCheckpointIsRefused(json)
  if (cause !== null) throw new Rejection('too_large', cause, `${field}.checkpoint`)
  return json
}

/** The TypeScript library checks a follow-up in the handler. An SDK cannot, and a refusal after the success would lose work. */
function withCheckedFollowUps(report: Report): Report {
  for (const [index, { jobId, text }] of splitFollowUps(report.follow_ups!).entries()) {
    try {
      refuseOversizedCommand(Buffer.byteLength(text))
      const document = parseCommandDocument(text)
      const command = readCommand(jobId, document)
      encodeCommand(jobId, document, undefined, command)
      refuseChangesOfOtherTypes(report.allowed_types ?? null, command.changes)
    } catch (error) {
      if (!(error instanceof Rejection)) throw error
      const failure = { code: 'invalid_follow_up', error: `follow_ups[${index}]: ${error.message}`, retry: false }
      return { ...report, event: 'attempt.failed', result: undefined, follow_ups: undefined, ...failure }
    }
  }
  return report
}
