#!/usr/bin/env node
import { Command, CommanderError } from 'commander'
import { Rejection } from '../model/rejection'
import { messageOf } from '../runtime/logger'
import { readPackageJson } from '../runtime/package-files'
import { InvalidValue } from '../schedule/invalid-value'
import { devCommand } from './dev'
import { nextCommand } from './next'
import { tidyEnvironment } from './options'
import { UsageError } from './process'
import { serverCommand } from './server'
import { workerCommand } from './worker'

const EXIT = { success: 0, failure: 1, usage: 2 }

async function main(): Promise<number> {
  const { version, description } = readPackageJson('package.json') as { version: string; description: string }
  const program = new Command('duewheel').description(description).version(version).exitOverride()
  program.addHelpText('after', '\nEvery option can also be set in the environment: --data-dir is DUEWHEEL_DATA_DIR.')
  for (const command of [devCommand(), serverCommand(), workerCommand(), nextCommand()]) {
    program.addCommand(command.exitOverride())
  }
  tidyEnvironment(process.env)
  try {
    await program.parseAsync()
    return EXIT.success
  } catch (error) {
    // Commander has printed its own message.
    if (error instanceof CommanderError) return error.exitCode === 0 ? EXIT.success : EXIT.usage
    console.error(`error: ${messageOf(error)}`)
    return error instanceof UsageError || error instanceof InvalidValue || error instanceof Rejection
      ? EXIT.usage
      : EXIT.failure
  }
}

// A reader that has gone, as `head` does, is no failure.
for (const stream of [process.stdout, process.stderr]) stream.on('error', () => undefined)
// Handlers may leave timers and sockets open, so the process is ended, once its output has been written.
void main().then((code) => process.stdout.write('', () => process.exit(code)))
