import { InvalidArgumentError, Option } from 'commander'
import { parseBrokers } from '../kafka/options'
import { DEFAULT_NAMESPACE, Names } from '../protocol/names'
import { parseDuration } from '../schedule/duration'
import { InvalidValue } from '../schedule/invalid-value'

/** An option that can also be given as `DUEWHEEL_<OPTION>` in the environment. */
export function option(flags: string, description: string, parse?: (text: string) => unknown): Option {
  const made = new Option(flags, description)
  made.env(`DUEWHEEL_${made.name().toUpperCase().replaceAll('-', '_')}`)
  if (!parse) return made
  return made.argParser((text: string) => {
    try {
      return parse(text)
    } catch (error) {
      throw error instanceof InvalidValue ? new InvalidArgumentError(error.message) : error
    }
  })
}

/** Drops variables that must not count as options. */
export function tidyEnvironment(environment: NodeJS.ProcessEnv): void {
  for (const [name, value = ''] of Object.entries(environment)) {
    // Kubernetes sets DUEWHEEL_PORT=tcp://… for a service named duewheel, and commander takes any value as "on".
    const isSwitchedOff = ['DUEWHEEL_JSON', 'DUEWHEEL_DEMO'].includes(name) && /^(0|false|no|off)$/i.test(value)
    if (name.startsWith('DUEWHEEL_') && (value === '' || value.startsWith('tcp://') || isSwitchedOff)) {
      Reflect.deleteProperty(environment, name)
    }
  }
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
  if (URL.canParse(text) && /^https?:\/\//.test(text)) return text
  throw new InvalidValue('It must be a URL such as http://10.0.0.5:7420.')
}

export function brokersOption(): Option {
  return option(
    '--brokers <host:port,...>',
    'Kafka brokers',
    (text) => (parseBrokers(text), text),
  ).makeOptionMandatory()
}

export function namespaceOption(): Option {
  return option('--namespace <name>', 'prefix of every topic and group', (text) => new Names(text).namespace).default(
    DEFAULT_NAMESPACE,
  )
}
