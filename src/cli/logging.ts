import type { Command } from 'commander'
import pino from 'pino'
import type { Logger } from '../support/logger'
import { option } from './options'
import { printable, styled } from './output'

export interface LogFlags {
  logLevel: keyof Logger
  logFormat?: 'json' | 'text'
}

const COLOURS = { info: 'dim', warn: 'yellow', error: 'red' } as const

export function withLogOptions(command: Command): Command {
  return command
    .addOption(option('--log-level <level>', 'the lowest level to log').choices(Object.keys(COLOURS)).default('info'))
    .addOption(
      option('--log-format <format>', 'the default is text on a terminal, and JSON otherwise').choices([
        'json',
        'text',
      ]),
    )
}

/** Logs to stderr. */
export function loggerFor({ logLevel: level, logFormat = process.stderr.isTTY ? 'text' : 'json' }: LogFlags): Logger {
  const stderr = pino.destination({ fd: 2, sync: true })
  return pino(
    { level, base: undefined, timestamp: pino.stdTimeFunctions.isoTime, formatters: { level: (level) => ({ level }) } },
    logFormat === 'json' ? stderr : { write: (json) => void stderr.write(textOf(json)) },
  )
}

function textOf(json: string): string {
  const { level, time, msg, stack, ...details } = JSON.parse(json) as Record<'time' | 'msg', string> & {
    level: keyof Logger
    stack?: string
  }
  const pairs = Object.entries(details).map(([name, value]) => ` ${name}=${JSON.stringify(value)}`)
  const start = `${new Date(time).toLocaleTimeString('en-GB')} ${styled(COLOURS[level], level.padEnd(5), process.stderr)}`
  const trace = stack?.split('\n').map((line) => `  ${printable(line)}\n`) ?? []
  return `${start} ${printable(msg)}${styled('dim', printable(pairs.join('')), process.stderr)}\n${trace.join('')}`
}
