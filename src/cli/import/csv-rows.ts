import { Readable } from 'node:stream'
import { type CsvError, type Options, parse } from 'csv-parse'
import { parse as parseAll } from 'csv-parse/sync'
import { LIMITS } from '../../model/limits'
import { InvalidValue } from '../../support/invalid-value'
import { columnOf, documentOfCells, readHeader } from './csv-columns'
import { badRow, type Row, rowOf } from './row'

const DELIMITERS = [',', ';', '\t', '|']
const TITLE_LINES_MAX = 30

const optionsFor = (delimiter: string): Options => ({
  delimiter,
  record_delimiter: '\n',
  relax_column_count: true,
  // A tab-separated file has its JSON unquoted.
  relax_quotes: true,
  max_record_size: LIMITS.commandBytes,
})

interface Header {
  line: number
  delimiter: string
  headings: string[]
  knownCount: number
  /** The position in the file, in characters, at which the header line ends. */
  end: number
}

/** Picks the line and delimiter that give the most known column names. Lines above the header are ignored. */
function findHeader(start: string): Header {
  let best: Header | undefined
  let end = 0
  for (const [index, text] of start.split('\n', TITLE_LINES_MAX).entries()) {
    end += text.length + 1
    for (const delimiter of DELIMITERS) {
      const [headings = []] = parseAll(text, { ...optionsFor(delimiter), skip_records_with_error: true })
      const knownCount = headings.filter(columnOf).length
      if (knownCount > (best?.knownCount ?? 0)) best = { line: index + 1, delimiter, headings, knownCount, end }
    }
  }
  if (best) return best
  throw new InvalidValue('it is not JSON, and has no header row with columns such as job_id, type, payload and run_at')
}

/** `start` is the beginning of `text`, in which the header is looked for. */
export async function* csvRows(start: string, text: AsyncIterable<string>): AsyncGenerator<Row> {
  const { line: headerLine, delimiter, headings, end } = findHeader(start)
  const columns = readHeader(headings, headerLine)
  const cellCountMin = columns.findLastIndex(Boolean) + 1
  let line = headerLine + 1
  for await (const parsed of records(skip(text, end), delimiter)) {
    if (parsed instanceof Error) {
      yield badRow(line, `${causeOf(parsed)}, so all that follows was skipped`)
      return
    }
    const { record: cells, raw } = parsed
    const joined = cells.join('')
    const lineCount = joined.split('\n').length
    if (lineCount > 1 && !isWellQuoted(raw, delimiter)) {
      yield badRow(line, `it has a stray quote, which takes in all up to line ${line + lineCount - 1}`)
    } else if (cells.length < cellCountMin && joined.trim() !== '') {
      // A row that is cut short may have lost its time, and would then run at once.
      yield badRow(line, `it has ${cells.length} of the header's ${cellCountMin} cells`)
    } else if (joined.trim() !== '' && joined !== headings.join('')) {
      yield rowOf(line, joined, () => documentOfCells(columns, cells))
    }
    line += lineCount
  }
}

interface Parsed {
  record: string[]
  raw: string
}

function isWellQuoted(raw: string, delimiter: string): boolean {
  return parseAll(raw, { ...optionsFor(delimiter), relax_quotes: false, skip_records_with_error: true }).length === 1
}

/** Yields an error in order, after the records before it. A normal stream error would overtake buffered records. */
async function* records(text: AsyncIterable<string>, delimiter: string): AsyncGenerator<Parsed | CsvError> {
  const parser = parse({ ...optionsFor(delimiter), raw: true, skip_records_with_error: true })
  parser.on('skip', (error: CsvError) => parser.push(error))
  const source = Readable.from(text).on('error', (error) => parser.destroy(error))
  yield* source.pipe(parser) as AsyncIterable<Parsed | CsvError>
}

function causeOf({ code }: CsvError): string {
  return code === 'CSV_MAX_RECORD_SIZE'
    ? `it is larger than ${LIMITS.commandBytes} bytes, or has a quote that is never closed`
    : 'it has a quote that is never closed'
}

async function* skip(text: AsyncIterable<string>, length: number): AsyncGenerator<string> {
  for await (const chunk of text) {
    if (chunk.length > length) yield chunk.slice(length)
    length = Math.max(length - chunk.length, 0)
  }
}
