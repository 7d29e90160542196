import { open } from 'node:fs/promises'
import { InvalidValue } from '../../support/invalid-value'
import { UsageError } from '../process'
import { readText } from './text'

/** `-` stands for stdin. `share` is the fraction that has been read, if the size is known. */
export async function openFile(
  file: string,
): Promise<{ chunks: AsyncIterable<Buffer>; share: () => number | undefined }> {
  if (file === '-') return { chunks: process.stdin, share: () => undefined }
  const handle = await open(file).catch((error: NodeJS.ErrnoException) => {
    throw error.code === 'ENOENT' ? new UsageError(`there is no file ${file}`) : error
  })
  const stats = await handle.stat()
  if (stats.isDirectory()) throw new UsageError(`${file} is a folder, not a file`)
  const chunks = handle.createReadStream()
  return { chunks, share: () => (stats.size > 0 ? Math.min(chunks.bytesRead / stats.size, 1) : undefined) }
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
