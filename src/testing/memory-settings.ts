import { Calendar, readCalendar, readCalendarName } from '../model/calendar'
import { readFlag, readType, refuseUnknown } from '../model/field-readers'
import { readKey } from '../model/job-id'
import { KEY_SETTING_NAMES, readKeySettings } from '../model/key-settings'
import { DEFAULT_TYPE_CONFIG, withPause } from '../model/live-config'
import { notPaced } from '../model/rejection'
import {
  endsPacing,
  isPaced,
  readTypeChanges,
  refuseWhileKeysArePaused,
  TYPE_SETTING_NAMES,
} from '../model/type-settings'
import type { MemoryShard } from './memory-shard'

type Values = Record<string, unknown>

/** Changes the settings of a shard in memory, as a server's routes do. Values are spelled as over HTTP. */
export class MemorySettings {
  private calendarVersion = 0

  constructor(
    private readonly shard: MemoryShard,
    private readonly now: () => number,
  ) {}

  async changeType(type: string, values: Values): Promise<void> {
    const { types, keys } = this.shard.config
    refuseUnknown(values, ['paused', ...TYPE_SETTING_NAMES])
    const current = types.get(readType(type)) ?? DEFAULT_TYPE_CONFIG
    const settings = readTypeChanges(values, current)
    if (endsPacing(current, settings)) refuseWhileKeysArePaused(type, keys.settingsByKey(type))
    const paused = values.paused === undefined ? current.isPaused : readFlag('paused', values.paused ?? false)
    types.set(type, {
      ...current,
      ...settings,
      ...(paused !== current.isPaused && withPause(current, paused, this.now())),
    })
    await this.shard.apply([])
  }

  async changeKey(type: string, key: string, values: Values): Promise<void> {
    const { types, keys } = this.shard.config
    refuseUnknown(values, KEY_SETTING_NAMES)
    if (!isPaced(types.get(type))) throw notPaced('key', type)
    keys.change(type, readKey(key), readKeySettings(values))
    await this.shard.apply([])
  }

  async putCalendar(name: string, values: unknown): Promise<void> {
    const view = readCalendar(values)
    new Calendar(view).refuseIfNeverOpen(this.now())
    this.shard.config.calendars.set(readCalendarName(name), view, ++this.calendarVersion)
    await this.shard.apply([])
  }

  async deleteCalendar(name: string): Promise<void> {
    const { calendars } = this.shard.config
    await this.shard.apply([])
    calendars.refuseDeletion(name, this.shard.jobsWithCalendar(name))
    calendars.set(name, null, 0)
  }
}
