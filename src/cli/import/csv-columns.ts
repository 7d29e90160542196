import { COMMAND_FIELD_NAMES, COMMAND_FIELDS, type CommandDocument, givesWholeJob } from '../../model/command'
import { readRawPayload } from '../../model/command-document'
import { suggest } from '../../model/field-readers'
import { JOB_FIELD_LIST } from '../../model/job-fields'
import { invalidField } from '../../model/rejection'
import { InvalidValue, quote } from '../../support/invalid-value'
import type { JsonSchema } from '../../support/json-schema'

/** A field, or with `member` one member of it, as in `payload.to`. */
export interface Column {
  field: string
  member?: string
}

const SCHEDULE_FIELDS: string[] = JOB_FIELD_LIST.filter(({ isSchedule }) => isSchedule).map(({ name }) => name)

const letters = (name: string): string => name.toLowerCase().replace(/[\s_-]/g, '')
const FIELDS_BY_LETTERS = new Map([
  ...COMMAND_FIELD_NAMES.map((field) => [letters(field), field] as const),
  ['id', 'job_id'],
])

/** `Run At`, `runAt` and `run_at` all name the same field. Null if the heading names no known field. */
export function columnOf(heading: string): Column | null {
  const [name = '', ...rest] = heading.split('.')
  const field = FIELDS_BY_LETTERS.get(letters(name))
  if (field === undefined) return null
  if (rest.length === 0) return { field }
  if (field !== 'payload' && schemaOf({ field })?.type !== 'object') return null
  // The members of a payload and of headers have the user's own names, whose case matters.
  const member = rest.join('.').trim()
  return { field, member: COMMAND_FIELDS[field]!.kind.members ? member.toLowerCase() : member }
}

/** Undefined for a member that the user has named. */
function schemaOf({ field, member }: Column): JsonSchema | undefined {
  const { kind } = COMMAND_FIELDS[field]!
  return (member === undefined ? kind : kind.members?.[member]?.kind)?.schema
}

function valueOfCell(column: Column, cell: string): unknown {
  const { type, enum: choices } = schemaOf(column) ?? {}
  // Spreadsheets capitalise the first letter of a cell, as in "High".
  if (choices) return cell.toLowerCase()
  if (type === 'integer' || type === 'number') return numberOf(cell, type === 'integer')
  return type === 'object' ? objectOf(column.field, cell) : cell
}

/** Null for a column that has no heading. */
export function readHeader(headings: readonly string[], line: number): (Column | null)[] {
  const columns = headings.map((heading) => {
    const column = columnOf(heading)
    if (column || heading.trim() === '') return column
    const advice = `${suggest(heading.trim(), COMMAND_FIELD_NAMES)} (to pass it to the handler, name it ${quote(`payload.${heading.trim()}`)})`
    throw new InvalidValue(`line ${line}: the column ${quote(heading)} is unknown: ${advice}`)
  })
  const overlaps = (left: Column, right: Column | null): boolean =>
    left.field === right?.field &&
    (left.member === right.member || left.member === undefined || right.member === undefined)
  const twice = columns.find(
    (column, index) => column && columns.slice(0, index).some((other) => overlaps(column, other)),
  )
  if (twice) throw new InvalidValue(`line ${line}: more than one column gives ${twice.field}`)
  return columns
}

/** An empty cell means that the field is not given. */
export function documentOfCells(columns: readonly (Column | null)[], cells: readonly string[]): CommandDocument {
  const values: Record<string, unknown> = {}
  const members: Record<string, [string, unknown][]> = {}
  for (const [index, untrimmed] of cells.entries()) {
    const [column, cell] = [columns[index], untrimmed.trim()]
    if (cell === '') continue
    if (!column) throw invalidField(`cell ${index + 1}`, `${quote(cell)} has no heading: is a pair of quotes missing?`)
    const { field, member } = column
    if (field === 'job_id' && /^\d[.,]\d+E\+\d+$/.test(cell)) {
      throw invalidField(field, `${quote(cell)} is a number that a spreadsheet has rounded: format the column as text`)
    }
    if (member === undefined) values[field] = valueOfCell(column, cell)
    else (members[field] ??= []).push([member, valueOfCell(column, cell)])
  }
  for (const [field, entries] of Object.entries(members)) values[field] = Object.fromEntries(entries)
  // Without this check, a row with a forgotten date, or a row of totals, would run at once.
  const timeColumn = columns.find((column) => column && SCHEDULE_FIELDS.includes(column.field))
  if (timeColumn && givesWholeJob(values.op) && SCHEDULE_FIELDS.every((field) => values[field] === undefined)) {
    throw invalidField(timeColumn.field, 'is empty: to run the job now, give it a delay of 0s')
  }
  const { payload, ...rest } = values
  return { values: rest, payload: payload === undefined ? undefined : payloadOf(payload) }
}

/**
 * Spreadsheets write 3 as `3.0`, and some locales write 0.25 as `0,25`. An ambiguous count such as `1,000` stays text,
 * and is rejected later.
 */
function numberOf(cell: string, isWhole: boolean): number | string {
  return (isWhole ? /^\d+([.,]00?|([.,]\d+)?e\+?\d+)?$/i : /^\d+([.,]\d+)?$/).test(cell)
    ? Number(cell.replace(',', '.'))
    : cell
}

function objectOf(field: string, cell: string): unknown {
  try {
    return JSON.parse(cell)
  } catch {
    throw invalidField(field, `is not valid JSON; or give each member a column, as "${field}.NAME"`)
  }
}

/** A cell that is not JSON becomes a string, unless it starts like JSON: then it is malformed, and is rejected. */
function payloadOf(payload: unknown): string {
  try {
    if (typeof payload === 'string') return readRawPayload(payload)
  } catch (error) {
    if (/^[{["]/.test(payload as string)) throw error
  }
  return JSON.stringify(payload)
}
