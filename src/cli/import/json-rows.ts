import { parseCommandDocument } from '../../model/command-document'
import { LIMITS } from '../../model/limits'
import { badRow, type Row, rowOf } from './row'

/** Only so much of a row is kept, since a longer one is refused anyway. */
function extend(text: string, more: string): string {
  return text.length > LIMITS.commandBytes ? text : text + more
}

function jsonRow(line: number, text: string): Row {
  if (text.length > LIMITS.commandBytes) return badRow(line, `it is larger than ${LIMITS.commandBytes} bytes`)
  return rowOf(line, text, () => parseCommandDocument(text.trim()))
}

/** JSON Lines. A broken line spoils no other. */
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

/** The elements of an array, or objects that follow each other as `jq` prints them. Each is cut out as text. */
export async function* jsonValueRows(text: AsyncIterable<string>): AsyncGenerator<Row> {
  let [line, depth, isInArray, isInString, isEscaped] = [1, 0, false, false, false]
  let value = null as { line: number; text: string } | null
  for await (const chunk of text) {
    let start = 0
    for (let at = 0; at < chunk.length; at++) {
      const character = chunk[at]!
      if (character === '\n') line++
      if (value && depth === 0 && !isInString && ',]\n{'.includes(character)) {
        yield jsonRow(value.line, extend(value.text, chunk.slice(start, at)))
        value = null
      }
      if (!value) {
        const isBracket: boolean = character === (isInArray ? ']' : '[')
        if (isBracket) isInArray = !isInArray
        if (isBracket || character === ',' || character.trim() === '') continue
        value = { line, text: '' }
        start = at
      }
      if (isInString) {
        // No string has a line break, so one that lacks its closing quote ends there.
        isInString = character !== '\n' && (isEscaped || character !== '"')
        isEscaped = !isEscaped && character === '\\'
      } else if (character === '"') isInString = true
      else if (character === '{' || character === '[') depth++
      else if (depth > 0 && (character === '}' || character === ']')) depth--
    }
    if (value) value.text = extend(value.text, chunk.slice(start))
  }
  if (value && depth > 0) yield badRow(value.line, 'it is never closed, so all that follows was passed over')
  else if (value) yield jsonRow(value.line, value.text)
  if (isInArray && depth === 0) yield badRow(line, 'the file ends before its array does: has it been cut short?')
}
