import { isAscii, isUtf8 } from 'node:buffer'
import { type DecoderStream, encodingExists, getDecoder } from 'iconv-lite'
import { InvalidValue, quote } from '../../support/invalid-value'

const NEWLINE = 0x0a
/** How many bytes are read before the encoding is guessed from them. */
const SAMPLE_BYTES = 64 * 1024
const ZIP_MAGIC = Buffer.from('PK\x03\x04')
const GZIP_MAGIC = Buffer.from([0x1f, 0x8b])

export function readEncoding(name: string): string {
  if (encodingExists(name)) return name
  throw new InvalidValue(`${quote(name)} is not a known encoding.`)
}

/**
 * Decodes a file, and turns every line ending into `\n`. Unless `encoding` is given, UTF-16 is detected from the first
 * bytes, and UTF-8 or Windows-1252 from the first piece that is not plain ASCII.
 */
export async function* readText(file: AsyncIterable<Buffer>, encoding?: string): AsyncGenerator<string> {
  let decoder: DecoderStream | undefined
  let isFirst = true
  let carriageReturn = ''
  for await (const piece of pieces(file)) {
    if (isFirst) refuseBinary(piece)
    if (isFirst && piece.subarray(0, 64).includes(0)) encoding ??= 'utf-16'
    if (!isAscii(piece)) encoding ??= encodingOf(piece)
    isFirst = false
    if (encoding) decoder ??= getDecoder(encoding)
    const text = carriageReturn + (decoder?.write(piece) ?? piece.toString())
    carriageReturn = text.endsWith('\r') ? '\r' : ''
    yield (carriageReturn ? text.slice(0, -1) : text).replace(/\r\n?/g, '\n')
  }
  yield decoder?.end() ?? ''
}

/** Splits the file at line ends where possible, so that no character is cut in half when the encoding is guessed. */
async function* pieces(file: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  let rest: Buffer = Buffer.alloc(0)
  for await (const chunk of file) {
    rest = Buffer.concat([rest, chunk])
    if (rest.length < SAMPLE_BYTES) continue
    const end = rest.lastIndexOf(NEWLINE) + 1 || rest.findLastIndex((byte) => byte < 0x80) + 1 || rest.length
    yield rest.subarray(0, end)
    rest = rest.subarray(end)
  }
  yield rest
}

function encodingOf(piece: Buffer): string {
  // Decide by majority, so that one damaged byte in a UTF-8 file does not garble all its other characters.
  const text = piece.toString()
  const [whole, broken] = [/[\x80-\ufffc]/g, /\ufffd/g].map((pattern) => text.match(pattern)?.length ?? 0)
  return isUtf8(piece) || whole! >= broken! ? 'utf-8' : 'windows-1252'
}

function refuseBinary(start: Buffer): void {
  if (start.indexOf(ZIP_MAGIC) === 0) throw new InvalidValue('it is a workbook or a zip file: save it as CSV')
  if (start.indexOf(GZIP_MAGIC) === 0) throw new InvalidValue('it is compressed: pipe it through zcat, and import "-"')
}

/** Returns the first `length` or more characters, and a generator of the whole text that includes them. */
export async function peek(text: AsyncGenerator<string>, length: number): Promise<[string, AsyncGenerator<string>]> {
  let start = ''
  while (start.length < length) {
    const { value, done } = (await text.next()) as IteratorResult<string, undefined>
    if (done) break
    start += value
  }
  async function* whole(): AsyncGenerator<string> {
    yield start
    yield* text
  }
  return [start, whole()]
}
