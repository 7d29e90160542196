import type { Command } from 'commander'
import { type ApplyOptions, applyState } from '../../client/apply/apply'
import { InvalidEntries } from '../../client/apply/desired-state'
import type { Plan } from '../../client/apply/plan'
import { LIMITS } from '../../model/limits'
import { counted } from '../../support/plural'
import { appliedText, planText } from '../apply/plan-text'
import { parseFile } from '../import/open-file'
import { encodingOption, refuseUndecoded } from '../import/text'
import { type Flags, serversAt, withoutEnvironment } from '../operations-api'
import { apiCommand, option } from '../options'
import { print, printable, printToStderr } from '../output'
import { UsageError } from '../process'

export function applyCommand(): Command {
  const options = [
    option('--dry-run', 'only print the plan'),
    encodingOption(),
    ...withoutEnvironment([
      option('--prune', "cancel the unfinished jobs under the file's prefix that it does not list"),
      option('--allow-empty', 'prune even if the file lists no job'),
      option('--run-overdue', 'also create one-off jobs whose time is so long past that they may have run already'),
    ]),
  ]
  return apiCommand(
    'apply',
    'make the namespace match a YAML or JSON file of types, calendars and jobs; it is safe to repeat',
    options,
    'apply schedules.yaml --dry-run',
    'apply schedules.yaml --prune',
  )
    .argument('<file>', 'or - for stdin')
    .action(apply)
}

async function apply(file: string, flags: Flags & ApplyOptions & { encoding?: string }): Promise<void> {
  const { json, dryRun, encoding } = flags
  // Loaded here, so that other commands start without the YAML parser.
  const { readYamlState } = await import('../apply/yaml-state.js')
  const onPlan = async (plan: Plan): Promise<void> => {
    for (const warning of plan.warnings) printToStderr(printable(`Warning: ${warning}`))
    if (!json) await print(planText(plan))
  }
  try {
    const document = await parseFile(file, { encoding, bytesMax: LIMITS.applyFileBytes }, (text) => {
      refuseUndecoded(text)
      return readYamlState(text)
    })
    const plan = await applyState(serversAt(flags), document, { ...flags, onPlan })
    if (json) await print(JSON.stringify(plan))
    else if (plan.changes.length > 0) await print(dryRun ? 'Nothing was changed.' : appliedText(plan))
  } catch (error) {
    if (!(error instanceof InvalidEntries)) throw error
    for (const problem of error.problems) printToStderr(printable(problem))
    throw new UsageError(`${file} has ${counted(error.problems.length, 'problem')}, so nothing was changed`)
  }
}
