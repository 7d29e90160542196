import { randomUUID } from 'node:crypto'
import { type FileHandle, open, unlink, writeFile } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { InvalidValue } from '../../support/invalid-value'
import { UsageError } from '../process'
import { readText } from './text'

/** `share` is the fraction that has been read, if the size is known. */
export interface Reading {
  chunks: AsyncIterable<Buffer>
  share: () => number | undefined
}

/** `-` stands for stdin. */
export async function openFile(file: string): Promise<Reading> {
  if (file === '-') return { chunks: process.stdin, share: () => undefined }
  const handle = await openHandle(file)
  return readingOf(handle.createReadStream(), (await handle.stat()).size)
}

/** The same for a file that is read more than once. A pipe is copied to a temporary file that has no name. */
export async function openForRereading(file: string): Promise<{ read: () => Reading; close: () => Promise<void> }> {
  const source = file === '-' ? null : await openHandle(file)
  let handle = source
  if (!handle || !(await handle.stat()).isFile()) {
    const path = join(tmpdir(), `duewheel-${randomUUID()}`)
    handle = await open(path, 'wx+', 0o600)
    await unlink(path)
    await writeFile(handle, source?.createReadStream() ?? process.stdin)
  }
  const { size } = await handle.stat()
  return {
    read: () => readingOf(handle.createReadStream({ start: 0, autoClose: false }), size),
    close: () => handle.close(),
  }
}

async function openHandle(file: string): Promise<FileHandle> {
  const handle = await open(file).catch((error: NodeJS.ErrnoException) => {
    throw error.code === 'ENOENT' ? new UsageError(`there is no file ${file}`) : error
  })
  if ((await handle.stat()).isDirectory()) throw new UsageError(`${file} is a folder, not a file`)
  return handle
}

function readingOf(chunks: ReturnType<FileHandle['createReadStream']>, size: number): Reading {
  return { chunks, share: () => (size > 0 ? Math.min(chunks.bytesRead / size, 1) : undefined) }
}

/** For a file that is parsed as a whole. An InvalidValue that `parse` throws is reported with the file's name. */
export async function parseFile<Parsed>(
  file: string,
  { encoding, bytesMax }: { encoding: string | undefined; bytesMax: number },
  parse: (text: string) => Parsed,
): Promise<Parsed> {
  try {
    let text = ''
    for await (const piece of readText((await openFile(file)).chunks, encoding)) {
      text += piece
      if (text.length > bytesMax) throw new InvalidValue(`it is larger than the limit of ${bytesMax / 2 ** 20} MiB`)
    }
    return parse(text)
  } catch (error) {
    if (!(error instanceof InvalidValue)) throw error
    throw new UsageError(`${file === '-' ? 'stdin' : file} cannot be read: ${error.message}`)
  }
}
