// Writes a namespace as a file for `duewheel apply`.
import { stringify } from 'yaml'
import { type CalendarView, readCalendar } from '../../model/calendar'
import { COMMAND_FIELDS } from '../../model/command'
import { showField } from '../../model/field-kinds'
import { DEFAULT_KEY_SETTINGS, type KeySettings } from '../../model/key-settings'
import { DEFAULT_TYPE_SETTINGS, type TypeSettings } from '../../model/type-settings'
import { escapeUndecoded, hasUndecoded } from '../import/text'
import type { ExportedJob } from './exported-job'

const OPTIONS = { lineWidth: 0, blockQuote: false, aliasDuplicateObjects: false, doubleQuotedAsJSON: true }

export interface ExportedSettings {
  prefix: string | undefined
  types: ReadonlyMap<string, TypeSettings>
  /** By type, and then by key. */
  keys: ReadonlyMap<string, ReadonlyMap<string, KeySettings>>
  calendars: ReadonlyMap<string, CalendarView>
}

/** Everything before the first job. */
export function settingsYaml({ prefix, types, keys, calendars }: ExportedSettings): string {
  const typeEntries = [...types].flatMap(([type, settings]): [string, object][] => {
    const ownKeys = keys.get(type)
    const entry = {
      ...withoutDefaults(settings, { ...DEFAULT_TYPE_SETTINGS, paused: false }),
      ...(ownKeys?.size && { keys: allWithoutDefaults(ownKeys, DEFAULT_KEY_SETTINGS) }),
    }
    return Object.keys(entry).length > 0 ? [[type, entry]] : []
  })
  const sections = {
    types: Object.fromEntries(typeEntries),
    calendars: allWithoutDefaults(calendars, readCalendar({})),
  }
  return `${yamlOf({ prefix, ...sections })}jobs:`
}

function allWithoutDefaults(named: ReadonlyMap<string, object>, defaults: object): object {
  return Object.fromEntries(Array.from(named, ([name, values]) => [name, withoutDefaults(values, defaults)]))
}

function withoutDefaults(values: object, defaults: object): object {
  const isSet = ([name, value]: [string, unknown]): boolean =>
    name in defaults && JSON.stringify(value) !== JSON.stringify((defaults as Record<string, unknown>)[name])
  return Object.fromEntries(Object.entries(values).filter(isSet))
}

export function jobYaml({ fields, payload, isPaused }: ExportedJob): string {
  const given = Object.entries(fields).filter(([name, value]) => {
    const field = COMMAND_FIELDS[name]!
    return JSON.stringify(value) !== (name === 'headers' ? '{}' : JSON.stringify(showField(field, null)))
  })
  const entry = yamlOf([{ ...Object.fromEntries(given), ...(isPaused && { paused: true }) }])
  const lines = [...entry.trimEnd().split('\n'), ...(payload === 'null' ? [] : [`  ${payloadYaml(payload)}`])]
  return lines.map((line) => `  ${line}`).join('\n')
}

/** JSON is valid YAML, but a YAML parser keeps only its values. So only what those spell again can be written as it is. */
function payloadYaml(payload: string): string {
  const isSpeltAgain = JSON.stringify(JSON.parse(payload)) === payload && !payload.includes('"<<"')
  if (isSpeltAgain && !hasUndecoded(payload)) return `payload: ${payload}`
  return yamlOf({ raw_payload: payload }).trimEnd()
}

function yamlOf(value: unknown): string {
  const json = JSON.stringify(value)
  // Only double quotes have escapes. And without them, the name `<<` would merge its value into the map.
  if (!hasUndecoded(json) && !/\\n|"<<"/.test(json)) return stringify(value, OPTIONS)
  return escapeUndecoded(stringify(value, { ...OPTIONS, defaultStringType: 'QUOTE_DOUBLE', defaultKeyType: null }))
}
