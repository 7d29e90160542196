// The rules for changing a namespace's settings, which a server and a TestScheduler both follow. Each function takes a
// request as HTTP spells it, and returns what to store. It throws a Rejection if the request must be refused.
import { Calendar, type CalendarView, readCalendar, readCalendarName, withoutName } from './calendar'
import { type CalendarEdit, editedCalendar, readCalendarEdit } from './calendar-edit'
import { calendarNotFound } from './calendars'
import { readFlag, readType, refuseUnknown } from './field-readers'
import { readKey } from './job-id'
import {
  DEFAULT_KEY_SETTINGS,
  hasDefaultKeySettings,
  KEY_SETTING_NAMES,
  type KeySettings,
  readKeySettings,
} from './key-settings'
import { DEFAULT_TYPE_CONFIG, type LiveConfig } from './live-config'
import { invalidField, notPaced } from './rejection'
import {
  endsPacing,
  pacesKeys,
  readTypeChanges,
  refuseWhileKeysArePaused,
  TYPE_SETTING_NAMES,
  type TypeSettings,
} from './type-settings'

type Values = Record<string, unknown>

export interface TypeChanges extends Partial<TypeSettings> {
  paused?: boolean
}

export function readTypeRequest({ types, keys }: LiveConfig, type: string, values: Values): TypeChanges {
  refuseUnknown(values, ['paused', ...TYPE_SETTING_NAMES])
  const paused = values.paused === undefined ? undefined : readFlag('paused', values.paused ?? false)
  const current = types.get(readType(type)) ?? DEFAULT_TYPE_CONFIG
  const changes = readTypeChanges(values, current)
  if (endsPacing(current, changes)) refuseWhileKeysArePaused(type, keys.settingsByKey(type))
  return { ...changes, paused }
}

export function readKeyRequest(
  { types, keys }: LiveConfig,
  type: string,
  key: string,
  values: Values,
): Partial<KeySettings> {
  const typeConfig = types.get(readType(type)) ?? DEFAULT_TYPE_CONFIG
  readKey(key)
  refuseUnknown(values, KEY_SETTING_NAMES)
  const changes = readKeySettings(values)
  if (!pacesKeys(typeConfig) && !hasDefaultKeySettings({ ...DEFAULT_KEY_SETTINGS, ...changes })) {
    throw notPaced('key', type)
  }
  if (typeConfig.per_key?.ordered && (changes.concurrency ?? 1) > 1) {
    throw invalidField('concurrency', `must be 1 or null, since the keys of the type ${type} are ordered`)
  }
  keys.refuseExtraKey(type, key, changes)
  return changes
}

/** `name` and `jobs` are ignored, so that a calendar can be sent back as it was read. */
export function readCalendarRequest(
  { calendars }: LiveConfig,
  name: string,
  values: Values,
  now: number,
): CalendarView {
  const view = readCalendar(withoutName(values as { name: string; jobs: unknown }))
  new Calendar(view).refuseIfNeverOpen(now)
  calendars.refuseExtraCalendar(readCalendarName(name))
  return view
}

/** `view` is what the calendar becomes, unless another edit is made at the same moment. */
export function readCalendarEditRequest(
  config: LiveConfig,
  name: string,
  values: Values,
  now: number,
): { edit: CalendarEdit; view: CalendarView } {
  const edit = readCalendarEdit(values)
  const current = config.calendars.byName.get(name)
  if (!current) throw calendarNotFound(name)
  return { edit, view: readCalendarRequest(config, name, { ...editedCalendar(current.view, edit) }, now) }
}
