#!/usr/bin/env node
import { Command, CommanderError, Help, type Option } from 'commander'
import { Rejection } from '../model/rejection'
import { messageOf } from '../runtime/logger'
import { readPackageJson } from '../runtime/package-files'
import { InvalidValue } from '../schedule/invalid-value'
import { devCommand } from './dev'
import { exportCommand } from './export'
import { importCommand } from './import'
import { actionCommands, getCommand, listCommand, rescheduleCommand, scheduleCommand } from './job-commands'
import { nextCommand } from './next'
import { deadCommand, forecastCommand, typesCommand } from './operations'
import { examples, tidyEnvironment } from './options'
import { printable } from './output'
import { UsageError } from './process'
import { serverCommand } from './server'
import { topicsCommand } from './topics'
import { watchCommand } from './watch'
import { workerCommand } from './worker'

const EXIT = { success: 0, failure: 1, usage: 2 }

async function main(): Promise<number> {
  const { version, description } = readPackageJson('package.json') as { version: string; description: string }
  const program = new Command('duewheel').description(description).version(version)
  program.addHelpText(
    'after',
    examples('dev --demo', `schedule hello '{"name":"Ada"}' --delay 5s --wait`, 'list --status failed'),
  )
  program.addHelpText('after', '\nEvery option can also be set in the environment: --data-dir is DUEWHEEL_DATA_DIR.')
  const groups = {
    'Running:': [devCommand(), serverCommand(), workerCommand(), topicsCommand()],
    'Jobs:': [scheduleCommand(), getCommand(), listCommand(), rescheduleCommand(), ...actionCommands(), watchCommand()],
    'Many jobs:': [typesCommand(), deadCommand(), forecastCommand()],
    'Files and tools:': [importCommand(), exportCommand(), nextCommand()],
  }
  for (const [heading, commands] of Object.entries(groups)) {
    for (const command of commands) program.addCommand(command.helpGroup(heading))
  }
  const all = withSubcommands(program.commandsGroup('Files and tools:').helpCommand(true))
  // Where each option is in the environment is said once, and not on every line.
  for (const command of all) command.exitOverride().configureHelp({ optionDescription: describeOption })
  tidyEnvironment(process.env, all)
  try {
    await program.parseAsync()
    return EXIT.success
  } catch (error) {
    // Commander has printed its own message.
    if (error instanceof CommanderError) return error.exitCode === 0 ? EXIT.success : EXIT.usage
    // A reader that has gone, as `head` does, is no failure.
    if ((error as NodeJS.ErrnoException).code === 'EPIPE') return EXIT.success
    console.error(`error: ${printable(messageOf(error))}`)
    return error instanceof UsageError || error instanceof InvalidValue || error instanceof Rejection
      ? EXIT.usage
      : EXIT.failure
  }
}

function withSubcommands(command: Command): Command[] {
  return [command, ...command.commands.flatMap(withSubcommands)]
}

function describeOption(option: Option): string {
  return new Help().optionDescription(option).replace(/ \(env: \w+\)|, env: \w+/, '')
}

// `print` throws these.
for (const stream of [process.stdout, process.stderr]) stream.on('error', () => undefined)
// Handlers may leave timers and sockets open, so the process is ended, once its output has been written.
void main().then((code) => process.stdout.write('', () => process.exit(code)))
