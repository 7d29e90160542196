// What the commands about many jobs at once share.
import type { Option } from 'commander'
import { Operations } from '../client/operations'
import type { Servers } from '../client/servers'
import { LIMITS } from '../model/limits'
import { option, type ServerFlags, wholeNumber } from './options'
import { ServerApi } from './server-api'

export interface Flags extends ServerFlags {
  json?: boolean
}

export function serversAt(server: ServerFlags): Servers {
  const api = new ServerApi(server)
  return { call: async ({ method, path, body }) => (await api.call(method, path, body)).body }
}

export function operationsAt(server: ServerFlags): Operations {
  return new Operations(serversAt(server))
}

/** Converts the library's camelCase fields to snake_case, as in the HTTP API. */
export function jsonOf(value: object): string {
  const snakeCase = (name: string): string => name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`)
  // The members of a forecast's `types` are users' names for their types.
  return JSON.stringify(value, (name, member: unknown) =>
    name === 'types' || member?.constructor !== Object
      ? member
      : Object.fromEntries(Object.entries(member).map(([inner, item]) => [snakeCase(inner), item])),
  )
}

export function concurrencyOption(flags: string, description: string): Option {
  return option(flags, description, (text) => (text === 'none' ? text : wholeNumber(1, LIMITS.typeConcurrency)(text)))
}

export function nullIfNone<Value>(value: Value): Exclude<Value, 'none'> | null {
  return value === 'none' ? null : (value as Exclude<Value, 'none'>)
}

/** For flags that change settings: a worker's DUEWHEEL_CONCURRENCY must not turn a listing into a change. */
export function withoutEnvironment(options: Option[]): Option[] {
  for (const flag of options) flag.envVar = undefined
  return options
}
