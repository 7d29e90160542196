import { Command, Option } from 'commander'
import { checkTokenName, checkTypePatterns } from '../../access/access-file'
import { newToken, sha256Of } from '../../access/caller'
import { type Role, ROLES } from '../../model/access'
import { withoutEnvironment } from '../operations-api'
import { examples, jsonOption, list, option } from '../options'
import { print } from '../output'

export function tokenCommand(): Command {
  const command = new Command('token')
    .description('make a token, and print it with its line for the access file')
    .argument('<name>', 'its name in events and in the audit log')
    .addOption(new Option('--role <role>', 'what it may do').choices(ROLES).default('monitor'))
  for (const flag of withoutEnvironment([
    option('--types <pattern,...>', 'only for these types', list),
    jsonOption(),
  ])) {
    command.addOption(flag)
  }
  return command
    .addHelpText('after', examples('token prometheus', "token billing --role schedule --types 'bill.*'"))
    .action(makeToken)
}

async function makeToken(
  name: string,
  { role, types, json }: { role: Role; types?: string[]; json?: true },
): Promise<void> {
  const token = newToken('dw_')
  const entry = { name: checkTokenName(name), sha256: sha256Of(token), role, types: types && checkTypePatterns(types) }
  if (json) return print(JSON.stringify({ token, entry }))
  const limit = types ? `, types: ${JSON.stringify(types)}` : ''
  await print(
    [
      `The token, which is stored nowhere:\n  ${token}`,
      `Its line, for "tokens:" in the access file:\n  - { name: ${name}, sha256: "${entry.sha256}", role: ${role}${limit} }`,
    ].join('\n\n'),
  )
}
