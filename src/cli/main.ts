#!/usr/bin/env node
import { CommanderError } from 'commander'
import { Rejection } from '../model/rejection'
import { InvalidValue } from '../support/invalid-value'
import { messageOf } from '../support/logger'
import { tidyEnvironment } from './options'
import { printable } from './output'
import { UsageError } from './process'
import { buildProgram, withSubcommands } from './program'
import { refuseRepeatedFlags } from './repeated-flags'

const EXIT = { success: 0, failure: 1, usage: 2 }

async function main(): Promise<number> {
  const program = buildProgram()
  const commands = withSubcommands(program)
  tidyEnvironment(process.env, commands)
  commands.forEach(refuseRepeatedFlags)
  try {
    await program.parseAsync()
    return EXIT.success
  } catch (error) {
    // Commander has printed its own message.
    if (error instanceof CommanderError) return error.exitCode === 0 ? EXIT.success : EXIT.usage
    // It is not a failure if the reader closes the pipe early, as `head` does.
    if ((error as NodeJS.ErrnoException).code === 'EPIPE') return EXIT.success
    console.error(`error: ${printable(messageOf(error))}`)
    return error instanceof UsageError || error instanceof InvalidValue || error instanceof Rejection
      ? EXIT.usage
      : EXIT.failure
  }
}

// `print` already rejects on a write error, so the streams' own error events can be ignored.
for (const stream of [process.stdout, process.stderr]) stream.on('error', () => undefined)
// Handlers may leave timers and sockets open, so the process is ended, once its output has been written.
void main().then((code) => process.stdout.write('', () => process.exit(code)))
