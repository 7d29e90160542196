import type { Command, Option } from 'commander'

/**
 * Makes it a usage error to give a flag twice with different values, or both `--paced` and `--no-paced`. Commander
 * would keep only the last, so that `delete --prefix a --prefix b` would leave the jobs under `a`.
 */
export function refuseRepeatedFlags(command: Command): void {
  const given = new Map<string, { option: Option; value: unknown }>()
  for (const option of command.options.filter((option) => !isRepeatable(option))) {
    command.on(`option:${option.name()}`, (value: unknown) => {
      const earlier = given.get(option.attributeName()) ?? { option, value }
      if (earlier.option !== option) command.error(`error: ${option.long} cannot be used with ${earlier.option.long}`)
      // The message leaves the values out, since they may be secrets.
      if (earlier.value !== value) command.error(`error: ${option.long} takes one value, and was given more than once`)
      given.set(option.attributeName(), earlier)
    })
  }
}

/** The help says which flags gather all their values: those that take a list, and those that "can be repeated". */
function isRepeatable({ flags, description }: Option): boolean {
  return flags.endsWith(',...>') || description.includes('can be repeated')
}
