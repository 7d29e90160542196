import { Command, InvalidArgumentError, Option } from 'commander'
import { LIMITS } from '../model/limits'
import { parseDuration } from '../model/time/duration'
import { DEFAULT_SHARD_COUNT } from '../namespace/set-up'
import { SERVER_DEFAULTS } from '../server/defaults'
import { isHttpUrl } from '../support/http-call'
import { InvalidValue } from '../support/invalid-value'

/** An option that can also be given as `DUEWHEEL_<OPTION>` in the environment. */
export function option(
  flags: string,
  description: string,
  parse?: (text: string, previous: unknown) => unknown,
): Option {
  const made = new Option(flags, description)
  made.env(`DUEWHEEL_${made.name().toUpperCase().replaceAll('-', '_')}`)
  if (!parse) return made
  return made.argParser((text: string, previous: unknown) => {
    try {
      return parse(text, previous)
    } catch (error) {
      throw error instanceof InvalidValue ? new InvalidArgumentError(error.message) : error
    }
  })
}

/** Removes the `DUEWHEEL_*` environment variables that must not be read as options. */
export function tidyEnvironment(environment: NodeJS.ProcessEnv, commands: readonly Command[]): void {
  const switches = commands.flatMap(({ options }) =>
    options.flatMap(({ required, envVar }) => (required ? [] : envVar)),
  )
  for (const [name, value = ''] of Object.entries(environment)) {
    // Kubernetes sets DUEWHEEL_PORT=tcp://… for a service named duewheel, and commander takes any value as "on".
    const isSwitchedOff = switches.includes(name) && /^(0|false|no|off)$/i.test(value)
    if (name.startsWith('DUEWHEEL_') && (value === '' || value.startsWith('tcp://') || isSwitchedOff)) {
      Reflect.deleteProperty(environment, name)
    }
  }
}

/** Parses an option that takes several values, either separated by commas or by repeating the option. */
export function list(text: string, previous: unknown = []): string[] {
  return [...(previous as string[]), ...text.split(',').map((item) => item.trim())]
}

/** For an option that can be repeated, and whose values may have commas in them. */
export function repeated(text: string, previous: unknown = []): string[] {
  return [...(previous as string[]), text]
}

/** For a list that stays text with commas: giving the flag twice gives both. */
export function joinRepeats(text: string, previous: unknown): string {
  return typeof previous === 'string' ? `${previous},${text}` : text
}

export function examples(...lines: string[]): string {
  return `\nExample${lines.length > 1 ? 's' : ''}:\n${lines.map((line) => `  duewheel ${line}`).join('\n')}`
}

export function wholeNumber(min: number, max: number): (text: string) => number {
  return (text) => {
    if (/^\d+$/.test(text) && Number(text) >= min && Number(text) <= max) return Number(text)
    throw new InvalidValue(`It must be a whole number from ${min} to ${max}.`)
  }
}

export const port = wholeNumber(0, 65535)

/** Checks a duration, and leaves it as it was written. */
export function duration(text: string): string {
  parseDuration(text)
  return text
}

export function httpUrl(text: string): string {
  if (isHttpUrl(text)) return text
  throw new InvalidValue('It must be a URL such as http://10.0.0.5:7420.')
}

export interface ServerFlags {
  url: string
  token?: string
}

/** For a command that talks to a server. */
export function withServerOptions(command: Command): Command {
  return command
    .addOption(option('--url <url>', 'any server').default(`http://${SERVER_DEFAULTS.host}:${SERVER_DEFAULTS.port}`))
    .addOption(option('--token <token>', "the server's token, if it needs one; best given as DUEWHEEL_TOKEN"))
}

/** For a command that serves HTTP. */
export function withListenOptions(command: Command): Command {
  return command
    .addOption(
      option('--host <address>', 'address to listen on; beyond loopback it needs --access or --token').default(
        SERVER_DEFAULTS.host,
      ),
    )
    .addOption(option('--access <file>', 'who may do what: tokens and OIDC groups with their roles, in YAML or JSON'))
    .addOption(option('--token <token,...>', 'a token that allows everything; best given as DUEWHEEL_TOKEN', list))
    .addOption(option('--read-token <token,...>', 'a token that only allows reading', list))
    .addOption(option('--no-auth', 'listen beyond loopback with no token'))
    .addOption(option('--allow-host <name,...>', 'extra host names that callers may use, if there is no token', list))
    .addOption(option('--tls-cert <file>', 'speak HTTPS, with this PEM certificate chain'))
    .addOption(option('--tls-key <file>', "that certificate's key"))
}

export function jsonOption(): Option {
  return option('--json', 'print JSON')
}

export function partitionsOption(): Option {
  const description = `shards in a new namespace; "reshard" adds more (default: ${DEFAULT_SHARD_COUNT})`
  return option('--partitions <n>', description, wholeNumber(1, LIMITS.shards))
}

export function filterOptions(): Option[] {
  return [
    option('--status <status,...>', 'pending, queued, running, succeeded, failed, cancelled or paused', joinRepeats),
    option('--type <type>', 'only jobs of this type'),
    option('--prefix <text>', 'only jobs whose id begins with this'),
  ]
}

/** A command that asks a server, and can print JSON. */
export function apiCommand(name: string, description: string, options: Option[], ...lines: string[]): Command {
  const command = new Command(name).description(description).addHelpText('after', examples(...lines))
  for (const commandOption of [...options, jsonOption()]) command.addOption(commandOption)
  return withServerOptions(command)
}
