import { Command, Help, type Option } from 'commander'
import { readPackageInfo } from '../support/package-files'
import { applyCommand } from './commands/apply'
import { auditCommand } from './commands/audit'
import { backupCommand } from './commands/backup'
import { bulkCommand } from './commands/bulk'
import { calendarsCommand } from './commands/calendars'
import { conformanceCommand } from './commands/conformance'
import { devCommand } from './commands/dev'
import { exportCommand } from './commands/export'
import { importCommand } from './commands/import'
import { actionCommands, debounceCommand, rescheduleCommand, scheduleCommand } from './commands/job-commands'
import { keysCommand } from './commands/keys'
import { namespaceCommand } from './commands/namespace'
import { nextCommand } from './commands/next'
import { deadCommand, forecastCommand } from './commands/operations'
import { getCommand, listCommand } from './commands/read-jobs'
import { rejectedCommand } from './commands/rejected'
import { reshardCommand } from './commands/reshard'
import { restoreCommand } from './commands/restore'
import { serverCommand } from './commands/server'
import { statusCommand } from './commands/status'
import { tokenCommand } from './commands/token'
import { topicsCommand } from './commands/topics'
import { typesCommand } from './commands/types'
import { watchCommand } from './commands/watch'
import { workerCommand } from './commands/worker'
import { examples } from './options'

export function buildProgram(): Command {
  const { version, description } = readPackageInfo()
  const program = new Command('duewheel').description(description).version(version)
  program.addHelpText(
    'after',
    examples('dev --demo', `schedule hello '{"name":"Ada"}' --delay 5s --wait`, 'list --status failed'),
  )
  program.addHelpText(
    'after',
    '\nOptions can also be set in the environment: --data-dir is DUEWHEEL_DATA_DIR. Flags that change settings or choose many jobs to change, such as --pause of "types" and --prefix of "delete", have no environment variable.',
  )
  const groups = {
    'Running:': [devCommand(), serverCommand(), workerCommand(), topicsCommand(), statusCommand(), namespaceCommand()],
    'Jobs:': [
      scheduleCommand(),
      debounceCommand(),
      getCommand(),
      listCommand(),
      rescheduleCommand(),
      ...actionCommands(),
      watchCommand(),
    ],
    'Many jobs:': [
      typesCommand(),
      keysCommand(),
      calendarsCommand(),
      deadCommand(),
      rejectedCommand(),
      bulkCommand(),
      forecastCommand(),
    ],
    'Access:': [tokenCommand(), auditCommand()],
    'Backup and growth:': [backupCommand(), restoreCommand(), reshardCommand()],
    'Files and tools:': [applyCommand(), importCommand(), exportCommand(), nextCommand(), conformanceCommand()],
  }
  for (const [heading, commands] of Object.entries(groups)) {
    for (const command of commands) program.addCommand(command.helpGroup(heading))
  }
  const all = withSubcommands(program.commandsGroup('Files and tools:').helpCommand(true))
  // The main help explains environment variables once, so leave them out of each option's line.
  for (const command of all) command.exitOverride().configureHelp({ optionDescription: describeOption })
  return program
}

export function withSubcommands(command: Command): Command[] {
  return [command, ...command.commands.flatMap(withSubcommands)]
}

function describeOption(option: Option): string {
  return new Help().optionDescription(option).replace(/ \(env: \w+\)|, env: \w+/, '')
}
