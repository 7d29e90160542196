import type { WriteStream } from 'node:tty'
import { styleText } from 'node:util'
import stringWidth from 'string-width'

type Style = Extract<Parameters<typeof styleText>[0], string>

/** Waits for a slow reader. Throws if the reader has gone, or the disk is full. */
export function print(text: string): Promise<void> {
  return new Promise((resolve, reject) =>
    process.stdout.write(`${text}\n`, (error) => (error ? reject(error) : resolve())),
  )
}

/** For notes and warnings, so that stdout has only data. */
export function sizeText(bytes: number): string {
  return bytes < 1e6 ? `${Math.ceil(bytes / 1e3)} kB` : `${Math.round(bytes / 1e6).toLocaleString('en')} MB`
}

export function printToStderr(text: string): void {
  console.error(text)
}

export function styled(style: Style | undefined, text: string, stream: WriteStream = process.stdout): string {
  return style && stream.isTTY && stream.hasColors() ? styleText(style, text, { validateStream: false }) : text
}

/** Replaces control characters, so that text from users cannot move the cursor or start a new line. */
export function printable(text: string): string {
  return text.replace(/\p{Cc}/gu, ' ')
}

export type Cell = string | { text: string; style: Style | undefined }

/** Columns as wide as their widest cell. */
export function table(rows: readonly Cell[][], headings?: string[]): string {
  const all = [...(headings ? [headings.map((text): Cell => ({ text, style: 'dim' }))] : []), ...rows].map((row) =>
    row.map((cell) => {
      const { text, style } = typeof cell === 'string' ? { text: cell, style: undefined } : cell
      return { text: styled(style, printable(text)), width: stringWidth(printable(text)) }
    }),
  )
  const widths: number[] = []
  for (const row of all) row.forEach(({ width }, column) => (widths[column] = Math.max(widths[column] ?? 0, width)))
  const padded = all.map((row) => row.map(({ text, width }, column) => text + ' '.repeat(widths[column]! - width)))
  return padded.map((row) => row.join('  ').trimEnd()).join('\n')
}
