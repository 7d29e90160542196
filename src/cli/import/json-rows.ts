import { parseCommandDocument, withRawPayload } from '../../model/command-document'
import { LIMITS } from '../../model/limits'
import { scanValue } from '../../support/raw-json'
import { badRow, type Row, rowOf } from './row'

/** The escapes in a `raw_payload` can double its length. */
const ROW_LENGTH_MAX = 2 * LIMITS.commandBytes

/** Stops appending once a row is over the size limit, since the row will be rejected anyway. */
function extend(text: string, more: string): string {
  return text.length > ROW_LENGTH_MAX ? text : text + more
}

function jsonRow(line: number, text: string): Row {
  if (text.length > ROW_LENGTH_MAX) return badRow(line, `it is larger than ${ROW_LENGTH_MAX} bytes`)
  return rowOf(line, text, () => withRawPayload(parseCommandDocument(text.trim())))
}

/** Reads JSON Lines. A malformed line does not affect the other lines. */
export async function* jsonLineRows(text: AsyncIterable<string>): AsyncGenerator<Row> {
  let [line, current] = [1, '']
  for await (const chunk of text) {
    for (const [index, part] of chunk.split('\n').entries()) {
      if (index > 0) {
        if (current.trim() !== '') yield jsonRow(line, current)
        line++
        current = ''
      }
      current = extend(current, part)
    }
  }
  if (current.trim() !== '') yield jsonRow(line, current)
}

/** Reads the elements of an array, or consecutive objects as `jq` prints them. Each row is cut out as raw text. */
export async function* jsonValueRows(text: AsyncIterable<string>): AsyncGenerator<Row> {
  let line = 1
  let isInArray = false
  let value = null as { line: number; text: string; open: number } | null
  /** The start of a string that a chunk ended inside. It is scanned again with the next chunk. */
  let carried = ''
  for await (const chunk of text) {
    // A JSON string cannot contain a line break, so scanning by line stops a missing quote from swallowing later rows.
    const parts = (carried + chunk).split(/(?<=\n)/)
    carried = ''
    for (const part of parts) {
      const endsLine = part.endsWith('\n')
      for (let at = 0; at < part.length;) {
        const isBracket: boolean = part[at] === (isInArray ? ']' : '[')
        if (!value && (isBracket || /[\s,]/.test(part[at]!))) {
          if (isBracket) isInArray = !isInArray
          at++
          continue
        }
        const isNew = !value
        value ??= { line, text: '', open: 0 }
        const { end, depth, open, openStringAt } = scanValue(part, at, value.open)
        if (!endsLine && openStringAt >= 0) carried = part.slice(openStringAt)
        value.text = extend(value.text, part.slice(at, end - carried.length))
        value.open = open
        if (open === 0 && (end < part.length || endsLine || (depth > 0 && carried === ''))) {
          yield jsonRow(value.line, value.text)
          value = null
        }
        // A stray bracket scans as an empty value, so step past it to avoid looping forever.
        at = isNew && end === at ? at + 1 : end
      }
      if (endsLine) line++
    }
    if (value && carried.length > ROW_LENGTH_MAX) {
      // The row is too large already. Only the opening quote and any escape at the end still matter.
      value.text = extend(value.text, carried)
      carried = `"${/\\*$/.exec(carried.slice(-1000))![0]}`
    }
  }
  if (value && value.open > 0) yield badRow(value.line, 'it is never closed, so all that follows was skipped')
  else if (value) yield jsonRow(value.line, value.text + carried)
  if (isInArray && !value?.open) yield badRow(line, 'the file ends before its array does: has it been cut short?')
}
