// Executions and reports as workers over HTTP see them. Where a record on Kafka has JSON inside a string, these have the
// JSON itself. It is cut out of the text and spliced into it, so that no number is rewritten.
import { isUtf8 } from 'node:buffer'
import { parseJson } from '../model/command-document'
import type { Execution, Report, StatusEvent } from '../model/events'
import { isObject, readChoice } from '../model/field-readers'
import { LIMITS } from '../model/limits'
import { invalidField, Rejection } from '../model/rejection'
import { rawMember, rawMembers, withRawMember } from '../support/raw-json'
import { readReport } from './records'

export const REMOTE_REPORT_NAMES = [
  'attempt.heartbeat',
  'attempt.succeeded',
  'attempt.failed',
  'attempt.snoozed',
] as const

export interface RemoteExecution {
  execution: Execution
  headers: Record<string, string> | null
}

const [OPENING, BETWEEN, CLOSING] = ['{"executions":[', '},', '}]}']

export function encodeClaimAnswer(claimed: readonly RemoteExecution[], leaseMs: number): string {
  if (claimed.length === 0) return `${OPENING}]}`
  const texts = claimed.map(({ execution, headers }) => {
    const { results, payload } = execution
    const fields = { ...execution, results: undefined, payload: undefined, headers: headers ?? {}, lease_ms: leaseMs }
    const head = results
      ? withRawMember(JSON.stringify(fields), 'results', objectOfTexts(results))
      : JSON.stringify(fields)
    return `${head.slice(0, -1)},"payload":${payload.toString()}`
  })
  return OPENING + texts.join(BETWEEN) + CLOSING
}

function objectOfTexts(texts: Record<string, string>): string {
  return `{${Object.entries(texts)
    .map(([name, json]) => `${JSON.stringify(name)}:${json}`)
    .join()}}`
}

export function decodeClaimAnswer(json: string): RemoteExecution[] {
  const list = rawMember(json, 'executions')
  if (!list?.startsWith('[')) throw new Error('the answer is not from a duewheel server')
  return rawMembers(list).map(({ text }) => {
    const members = rawMembers(text).map(({ name, text }) => [name, memberOf(name, text)])
    const { headers, ...execution } = Object.fromEntries(members) as Execution & { headers: Record<string, string> }
    return { execution, headers: Object.keys(headers).length > 0 ? headers : null }
  })
}

function memberOf(name: string, json: string): unknown {
  if (name === 'payload') return Buffer.from(json)
  if (name === 'results') return Object.fromEntries(rawMembers(json).map(({ name, text }) => [name, text]))
  return JSON.parse(json)
}

export function encodeRemoteReport({ result, follow_ups, ...fields }: Report): string {
  let json = JSON.stringify(fields)
  if (result !== undefined) json = withRawMember(json, 'result', result)
  return follow_ups === undefined ? json : withRawMember(json, 'follow_ups', follow_ups)
}

/** Throws a Rejection if any report does not say what it is about. As on Kafka, any other bad field is left out. */
export function decodeRemoteReports(body: Buffer): Report[] {
  if (!isUtf8(body)) throw new Rejection('invalid_json', 'the body is not UTF-8 text')
  const json = body.toString().trim()
  const list = json.startsWith('{') ? rawMember(json, 'reports') : undefined
  if (!list?.startsWith('[')) throw invalidField('reports', 'is required: send {"reports": [...]}')
  const members = rawMembers(list)
  if (members.length > LIMITS.requestReports) {
    throw invalidField('reports', `has ${members.length} reports; the limit is ${LIMITS.requestReports}`, 'too_large')
  }
  if (!json.endsWith('}') || !list.endsWith(']')) throw new Rejection('invalid_json', 'the body is cut off')
  return members.map(({ text }, index) => decodeRemoteReport(text, `reports[${index}]`))
}

function decodeRemoteReport(json: string, field: string): Report {
  const fields = parseJson(json, field)
  if (!isObject(fields)) throw invalidField(field, 'must be an object')
  readChoice(`${field}.event`, fields.event, REMOTE_REPORT_NAMES)
  if (fields.result != null) fields.result = rawMember(json, 'result')
  if (fields.follow_ups != null) fields.follow_ups = rawMember(json, 'follow_ups')
  const report = readReport(fields as unknown as StatusEvent)
  if (!report) throw invalidField(field, 'needs the job_id, scheduled_time and token of its execution, unchanged')
  return report
}
