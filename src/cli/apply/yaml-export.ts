// Writes a namespace as a file for `duewheel apply`.
import { stringify } from 'yaml'
import { listCalendarViews } from '../../client/calendars'
import { callJson, fetchKeySettings, type Servers } from '../../client/servers'
import { readCalendar } from '../../model/calendar'
import { COMMAND_FIELDS } from '../../model/command'
import { showField } from '../../model/field-kinds'
import { DEFAULT_KEY_SETTINGS } from '../../model/key-settings'
import { settingsOfView } from '../../model/live-config'
import type { TypeView } from '../../model/overview'
import { DEFAULT_TYPE_SETTINGS, pacesKeys } from '../../model/type-settings'
import type { FilterFlags } from '../server-api'

const OPTIONS = { lineWidth: 0, blockQuote: false, aliasDuplicateObjects: false }

export interface ExportedJob {
  /** With `job_id` and `headers`. */
  fields: Record<string, unknown>
  /** JSON text, on one line. */
  payload: string
  isPaused: boolean
}

/** Everything before the first job. */
export async function settingsYaml(servers: Servers, { prefix, type }: FilterFlags): Promise<string> {
  const { types: all } = await callJson<{ types: TypeView[] }>(servers, 'GET', '/types')
  const types: [string, object][] = []
  for (const view of all.filter((other) => (type ?? other.type) === other.type)) {
    const own = settingsOfView(view)
    const keys = view.paced || pacesKeys(own) ? await ownKeySettings(servers, view.type) : {}
    const settings = { ...withoutDefaults(own, { ...DEFAULT_TYPE_SETTINGS, paused: false }), ...keys }
    if (Object.keys(settings).length > 0) types.push([view.type, settings])
  }
  const calendars = (await listCalendarViews(servers)).map((calendar) => [
    calendar.name,
    withoutDefaults(calendar, readCalendar({})),
  ])
  return `${stringify({ prefix, types: Object.fromEntries(types), calendars: Object.fromEntries(calendars) as object }, OPTIONS)}jobs:`
}

async function ownKeySettings(servers: Servers, type: string): Promise<{ keys?: object }> {
  const keys = await fetchKeySettings(servers, type)
  const entries = Array.from(keys, ([key, settings]) => [key, withoutDefaults(settings, DEFAULT_KEY_SETTINGS)])
  return entries.length > 0 ? { keys: Object.fromEntries(entries) as object } : {}
}

function withoutDefaults(values: object, defaults: object): object {
  const isSet = ([name, value]: [string, unknown]): boolean =>
    name in defaults && JSON.stringify(value) !== JSON.stringify((defaults as Record<string, unknown>)[name])
  return Object.fromEntries(Object.entries(values).filter(isSet))
}

/** The payload stays the JSON that was sent, which is valid YAML too. */
export function jobYaml({ fields, payload, isPaused }: ExportedJob): string {
  const given = Object.entries(fields).filter(([name, value]) => {
    const field = COMMAND_FIELDS[name]!
    return JSON.stringify(value) !== (name === 'headers' ? '{}' : JSON.stringify(showField(field, null)))
  })
  const entry = stringify([{ ...Object.fromEntries(given), ...(isPaused && { paused: true }) }], OPTIONS)
  const lines = [...entry.trimEnd().split('\n'), ...(payload === 'null' ? [] : [`  payload: ${payload}`])]
  return lines.map((line) => `  ${line}`).join('\n')
}
