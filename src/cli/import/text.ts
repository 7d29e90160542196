import { pipeline } from 'node:stream'
import type { Option } from 'commander'
import { InvalidValue, quote } from '../../support/invalid-value'
import { option } from '../options'

/** The decoder puts U+FFFD in place of bytes that it cannot read, and UTF-16 that is read as UTF-8 is full of NULs. */
const UNDECODED = /[\0\ufffd]/
export const UNDECODED_CAUSE =
  "it has a character that is damaged, or not of the file's encoding: fix it, or give --encoding (such as windows-1252, for Excel's plain CSV in Western Europe and America, or utf-16le)"

export function encodingOption(): Option {
  return option('--encoding <name>', 'of the file, such as windows-1252 (default: UTF-8)', (name) => {
    try {
      return new TextDecoder(name).encoding
    } catch {
      throw new InvalidValue(`${quote(name)} is not a known encoding.`)
    }
  })
}

/** Decodes a file, and turns every line ending into `\n`. A byte order mark overrides `encoding`. */
export async function* readText(file: AsyncIterable<Buffer>, encoding = 'utf-8'): AsyncGenerator<string> {
  // Loaded here, so that other commands start without it.
  const { DecodeStream } = await import('encoding-sniffer')
  // An error in reading the file also ends the loop below, so the callback has nothing to do.
  const pieces: AsyncIterable<string> = pipeline(file, new DecodeStream({ userEncoding: encoding }), () => undefined)
  let previous = ''
  for await (const piece of pieces) {
    if (previous === '') refuseArchive(piece)
    const isInsideCrlf = previous.endsWith('\r') && piece.startsWith('\n')
    yield piece.slice(isInsideCrlf ? 1 : 0).replace(/\r\n?/g, '\n')
    previous = piece
  }
}

function refuseArchive(start: string): void {
  if (start.startsWith('PK\x03\x04')) {
    throw new InvalidValue('it is a workbook or a zip file: save it as CSV, or unzip it')
  }
  if (start.startsWith('\x1f')) {
    throw new InvalidValue('it is compressed: pipe it through zcat, and give "-" as the file')
  }
}

export function hasUndecoded(text: string): boolean {
  return UNDECODED.test(text)
}

/** For JSON text, or YAML in double quotes, in which a user's own U+FFFD must not be taken for damage. */
export function escapeUndecoded(text: string): string {
  return text.replaceAll('\ufffd', '\\ufffd')
}

/** Names the first line that has a character which could not be decoded. */
export function refuseUndecoded(text: string): void {
  const index = text.search(UNDECODED)
  if (index >= 0) throw new InvalidValue(`line ${text.slice(0, index).split('\n').length}: ${UNDECODED_CAUSE}`)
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
