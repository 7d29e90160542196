import { randomUUID } from 'node:crypto'
import { isDeepStrictEqual } from 'node:util'
import { Admin } from '../kafka/admin'
import type { Cluster } from '../kafka/connection/cluster'
import { Follower } from '../kafka/consumer/follower'
import { KafkaError } from '../kafka/errors'
import type { LogRecord, OutgoingRecord, TopicPartition } from '../kafka/log-records'
import { Producer } from '../kafka/producer/producer'
import type { Bulk } from '../model/bulk'
import { type CalendarView, readCalendarName } from '../model/calendar'
import type { CalendarEdit } from '../model/calendar-edit'
import { Calendars } from '../model/calendars'
import { readKey } from '../model/job-id'
import { KeyOverrides } from '../model/key-overrides'
import { DEFAULT_KEY_SETTINGS, KEY_SETTING_NAMES, type KeySettings } from '../model/key-settings'
import {
  DEFAULT_TYPE_CONFIG,
  type LiveConfig,
  NEVER_PAUSED,
  type Matched,
  type Redrive,
  type TypeConfig,
  withPause,
} from '../model/live-config'
import type { Reshard } from '../model/reshard'
import { DEFAULT_SERVER_SETTINGS, type ServerSettingFlags } from '../model/server-settings'
import type { TypeChanges } from '../model/settings-requests'
import type { TypeUsage } from '../model/type-settings'
import type { Names } from '../protocol/names'
import { digestOf } from '../support/digest'
import { type Logger, messageOf } from '../support/logger'
import {
  encodeRedrive,
  encodeBulk,
  type NewBulk,
  type FixedSettings,
  readBulk,
  readDepartures,
  readFixedSettings,
  readKeySetting,
  readPause,
  readRedrive,
  readServerSetting,
  readStoredCalendar,
  readStoredCalendarEdit,
  readTypeSetting,
  typeRecordsOf,
} from './config-records'
import { OperationLog } from './operation-log'
import { ReshardLog } from './reshard-log'

const TIMEOUT_MS = 5000
export const REGISTRY_KEY = 'schema-registry'
export const DEPARTED_KEY = 'departed'
export const PAUSE_KEY = 'paused'
export const HEARTBEAT_KEY = 'heartbeat'

export interface NamespaceSettings extends FixedSettings {
  storageFormat: number
  /** The URL that a server was last given, without its credentials. */
  schemaRegistry: string | undefined
}

/**
 * What the config topic holds, kept up to date until it is closed. Each value has a key of its own, so no two changes
 * undo each other.
 *
 * | Key                 | Value                                                                          |
 * | ------------------- | ------------------------------------------------------------------------------ |
 * | `namespace/ID`      | Fixed settings. Each server that finds none proposes its own; the first counts. |
 * | `schema-registry`   | The registry's URL.                                                            |
 * | `paused`            | The namespace's pause.                                                         |
 * | `server/SETTING`    | What a server's flag has set: see model/server-settings.ts.                    |
 * | `type/TYPE/SETTING` | A type's `paused`, one of its settings, or a fact about its jobs.              |
 * | `key/TYPE/NAME/KEY` | One of a key's settings in model/key-settings.ts. A default is a tombstone.    |
 * | `calendar/NAME`     | A calendar. A deleted one is a tombstone.                                      |
 * | `create/NAME/ID`    | A new calendar, which counts only if the records before it leave none of that name. |
 * | `edit/NAME/DIGEST`  | A change to a part of that calendar, which applies to the records before it.   |
 * | `bulk/ID`           | A bulk operation. `bulk/ID/stop` calls it off.                                 |
 * | `redrive/ID`        | A request to retry failed runs.                                                |
 * | `result/KIND/ID`    | What a bulk operation or a redrive has done, once it has finished.             |
 * | `reshard/N/FACT`    | A step of a reshard: see reshard-log.ts.                                       |
 * | `departed`          | The servers that have lately left the group, and when.                         |
 * | `heartbeat`         | Nothing. It is written so that Kafka compacts the topic.                       |
 */
export class ConfigTopic implements LiveConfig {
  readonly types = new Map<string, TypeConfig>()
  readonly keys = new KeyOverrides()
  readonly calendars = new Calendars()
  readonly bulkLog = new OperationLog<Bulk & Matched>('bulk', (json, operation) => ({
    ...readBulk(json),
    ...operation,
    isStopped: false,
  }))
  readonly redriveLog = new OperationLog<Redrive & Matched>('redrive', (json, operation) => ({
    ...readRedrive(json),
    ...operation,
  }))
  readonly reshards = new ReshardLog()
  serverSettings = DEFAULT_SERVER_SETTINGS
  pause = NEVER_PAUSED
  departures: Record<string, number> = {}
  readOffset = 0
  /** The timestamp of the last record. */
  lastWrittenAt = 0
  onChange = (): void => undefined
  /** By key, in the order of the log. */
  private readonly proposedSettings = new Map<string, string | undefined>()
  /** Format 1 became 2 by a record `upgrade/ID/decision-…`. By ID: whether its first decision, which counts, was yes. */
  private readonly upgradeDecisions = new Map<string, boolean>()
  /** Those of the `create` and `edit` records. */
  private readonly calendarEditKeys = new Set<string>()
  /** By key, the `create` records that are being written here: whether each has counted. */
  private readonly ownCreations = new Map<string, boolean>()
  private schemaRegistry: string | undefined
  private firstShardCount: number | undefined
  private readonly reshardListeners = new Set<() => void>()
  private readonly partition: TopicPartition
  private readonly admin: Admin
  private readonly producer: Producer
  private readonly follower: Follower

  /** `logger` gets a warning for each invalid record that is skipped. Only servers need bulk operations and redrives. */
  constructor(
    cluster: Cluster,
    private readonly names: Names,
    private readonly logger: Pick<Logger, 'warn'> | null = cluster.logger,
    private readonly readsOperations = false,
  ) {
    this.partition = { topic: names.config, partition: 0 }
    this.admin = new Admin(cluster, TIMEOUT_MS)
    this.producer = new Producer(cluster, { timeoutMs: TIMEOUT_MS })
    this.follower = new Follower(cluster, {
      onRecord: (record) => this.applyOrSkip(record),
      onProgress: () => this.onChange(),
    })
    this.follower.follow(this.partition, 0)
  }

  /** Null if no server has set the namespace up yet. Throws if the settings are damaged, or of a later release. */
  get settings(): NamespaceSettings | null {
    const fixed = this.fixedSettings()
    if (!fixed) return null
    const shardCount = Math.max(fixed.shardCount, this.reshards.shardCount)
    return { ...fixed, shardCount, storageFormat: this.format, schemaRegistry: this.schemaRegistry }
  }

  /** Only for a namespace that has been set up. A shard asks in each step, so this spares it reading the settings. */
  get shardCount(): number {
    return this.reshards.shardCount || (this.firstShardCount ??= this.settings!.shardCount)
  }

  get reshard(): Reshard | null {
    return this.reshards.latest
  }

  /** Every count that the namespace has had or was meant to have, oldest first. */
  get shardCounts(): number[] {
    const { all } = this.reshards
    return [all[0]?.from ?? this.shardCount, ...all.map(({ to }) => to)]
  }

  /** Calls back at each step of a reshard, until the function that it returns is called. */
  onReshard(listener: () => void): () => void {
    this.reshardListeners.add(listener)
    return () => this.reshardListeners.delete(listener)
  }

  get format(): number {
    return this.fixedSettings()?.storageFormat ?? ([...this.upgradeDecisions.values()].includes(true) ? 2 : 1)
  }

  get bulks(): readonly Bulk[] {
    return this.bulkLog.unfinished
  }

  get redrives(): readonly Redrive[] {
    return this.redriveLog.unfinished
  }

  of(type: string): TypeConfig {
    return this.types.get(type) ?? DEFAULT_TYPE_CONFIG
  }

  /** Resolves once everything written to the topic so far has been read. It times out only if reading stands still. */
  async catchUp(): Promise<void> {
    const end = await this.admin.offset(this.partition, 'end')
    for (;;) {
      const before = this.readOffset
      try {
        return await this.follower.readUpTo(this.partition, end, TIMEOUT_MS)
      } catch (error) {
        if (this.readOffset === before) throw error
      }
    }
  }

  /** Proposes the settings unless there are some already, and records the registry's URL if that is new. */
  async proposeSettings({ schemaRegistry, ...fixed }: NamespaceSettings): Promise<NamespaceSettings> {
    await this.catchUp()
    const isNewRegistry = schemaRegistry !== undefined && schemaRegistry !== this.schemaRegistry
    await this.write([
      ...(isNewRegistry ? [{ key: REGISTRY_KEY, value: schemaRegistry }] : []),
      ...(this.settings ? [] : [{ key: `namespace/${fixed.id}`, value: JSON.stringify(fixed) }]),
    ])
    if (this.settings) return this.settings
    throw new KafkaError('OFFSET_NOT_AVAILABLE', `the settings written to ${this.names.config} cannot be read back yet`)
  }

  /** Proposals that lost are deleted first, since compaction would otherwise leave one of them in front. */
  amendSettings(changes: Partial<Omit<FixedSettings, 'id'>>): Promise<void> {
    const [key, ...losers] = [...this.proposedSettings].flatMap(([key, json]) => (json ? key : []))
    const value = JSON.stringify({ ...this.fixedSettings(), ...changes })
    return this.write([...losers.map((key) => ({ key, value: null })), { key: key!, value }])
  }

  /** Brings the fixed settings up to date with the reshards. */
  async recordShardCount(): Promise<void> {
    const { shardCount } = this
    if (this.fixedSettings()!.shardCount < shardCount) await this.amendSettings({ shardCount })
  }

  /** Writes only the flags that are given, so a server that starts without one cannot undo another's. */
  recordServerSettings({ allowTarget, allowFollowUps, retention }: ServerSettingFlags): Promise<void> {
    const values = Object.entries({ allowTarget, allowFollowUps, retention, recorded: true })
    const given = values.filter(([, value]) => value !== undefined)
    return this.write(given.map(([name, value]) => ({ key: `server/${name}`, value: JSON.stringify(value) })))
  }

  async changePause(isPaused: boolean): Promise<void> {
    await this.catchUp()
    if (isPaused === this.pause.isPaused) return
    await this.write([{ key: PAUSE_KEY, value: JSON.stringify(withPause(this.pause, isPaused, Date.now())) }])
  }

  async changeType(
    type: string,
    { paused, ...settings }: TypeChanges & Partial<TypeUsage & Pick<TypeConfig, 'wasRemoved'>>,
  ): Promise<void> {
    await this.catchUp()
    const current = this.of(type)
    const changed = typeRecordsOf(current, settings)
    if (paused !== undefined && paused !== current.isPaused) {
      changed.push(['paused', withPause(current, paused, Date.now())])
    }
    await this.write(changed.map((record) => typeRecord(type, record)))
  }

  /** These records are not the settings' own, so they undo no operator's change. */
  recordUsage(usages: ReadonlyMap<string, Partial<TypeUsage>>): Promise<void> {
    return this.write(
      [...usages].flatMap(([type, usage]) =>
        typeRecordsOf(this.of(type), usage).map((record) => typeRecord(type, record)),
      ),
    )
  }

  /** Gives the same settings to each of these keys. Call `catchUp` first, since only changes are written. */
  async changeKeys(type: string, keys: readonly string[], settings: Partial<KeySettings>): Promise<void> {
    const records = keys.flatMap((key) =>
      KEY_SETTING_NAMES.flatMap((name): OutgoingRecord[] => {
        const value = settings[name]
        if (value === undefined || value === this.keys.of(type, key)[name]) return []
        return [
          {
            key: `key/${type}/${name}/${key}`,
            value: value === DEFAULT_KEY_SETTINGS[name] ? null : JSON.stringify(value),
          },
        ]
      }),
    )
    await this.write(records)
  }

  /** All shards read this one record, so a redrive cannot start on only some of them. */
  addRedrive({ id, ...request }: Pick<Redrive, 'id' | 'filter' | 'spreadMs'> & Matched): Promise<void> {
    return this.write([
      { key: this.redriveLog.requestKey(id), value: encodeRedrive({ ...request, createdAt: Date.now() }) },
    ])
  }

  addBulk(bulk: Pick<Bulk, 'id'> & NewBulk): Promise<void> {
    return this.write([{ key: this.bulkLog.requestKey(bulk.id), value: encodeBulk(bulk, Date.now()) }])
  }

  stopBulk({ id }: Bulk): Promise<void> {
    return this.write([{ key: this.bulkLog.stopKey(id), value: 'true' }])
  }

  /** Null deletes it. Call `catchUp` first: saving what is there already would wake its waiting runs for nothing. */
  async changeCalendar(name: string, view: CalendarView | null): Promise<void> {
    if (isDeepStrictEqual(view, this.calendars.byName.get(name)?.view ?? null)) return
    const staleEdits = [...this.calendarEditKeys].filter((key) => key.split('/')[1] === name)
    await this.write([
      { key: `calendar/${name}`, value: view && JSON.stringify(view) },
      ...staleEdits.map((key) => ({ key, value: null })),
    ])
  }

  /** Returns false if the name was taken, however shortly before. */
  async createCalendar(name: string, view: CalendarView): Promise<boolean> {
    const key = `create/${name}/${randomUUID()}`
    this.ownCreations.set(key, false)
    try {
      await this.write([{ key, value: JSON.stringify(view) }])
      if (this.ownCreations.get(key)) return true
      await this.write([{ key, value: null }])
      return false
    } finally {
      this.ownCreations.delete(key)
    }
  }

  /** Only equal edits share a key. The later one sets all that the earlier one did, so compaction may drop that. */
  editCalendar(name: string, edit: CalendarEdit): Promise<void> {
    const value = JSON.stringify(edit)
    return this.write([{ key: `edit/${name}/${digestOf(value)}`, value }])
  }

  /** Resolves once the records have been read back. */
  async write(records: OutgoingRecord[]): Promise<void> {
    if (records.length === 0) return
    await this.producer.send(this.partition, records)
    await this.catchUp()
  }

  close(): void {
    for (const part of [this.follower, this.producer, this.admin]) part.close()
  }

  private fixedSettings(): FixedSettings | null {
    const [key, json] = [...this.proposedSettings].find(([, json]) => json) ?? []
    return json ? readFixedSettings(key!, json, this.names) : null
  }

  private applyOrSkip(record: LogRecord): void {
    this.readOffset = record.offset + 1
    this.lastWrittenAt = record.timestamp
    try {
      this.apply(String(record.key), record.value?.toString(), record.offset)
    } catch (error) {
      const details = { key: String(record.key).slice(0, 200), offset: record.offset }
      this.logger?.warn(details, `skipped a record on ${this.partition.topic}: ${messageOf(error)}`)
    }
  }

  private apply(key: string, value: string | undefined, offset: number): void {
    const [kind, name = '', setting = '', ...rest] = key.split('/')
    if (kind === 'key') this.keys.change(name, readKey(rest.join('/')), readKeySetting(setting, value))
    if (kind === 'namespace') {
      this.proposedSettings.set(key, value)
      this.firstShardCount = undefined
    }
    if (kind === 'reshard') {
      this.reshards.apply(key, value)
      for (const listener of this.reshardListeners) listener()
    }
    if (kind === REGISTRY_KEY) this.schemaRegistry = value
    if (kind === PAUSE_KEY) this.pause = value === undefined ? NEVER_PAUSED : readPause(value)
    if (kind === DEPARTED_KEY) this.departures = readDepartures(value)
    if (kind === 'server') this.serverSettings = { ...this.serverSettings, ...readServerSetting(name, value) }
    if (kind === 'calendar') this.calendars.set(readCalendarName(name), readStoredCalendar(value), offset)
    if (kind === 'edit' || kind === 'create') this.applyCalendarEdit(key, name, value, offset)
    if (this.readsOperations) this.applyOperation(key, value, offset)
    if (value === undefined) return
    if (kind === 'upgrade' && setting.startsWith('decision-') && !this.upgradeDecisions.has(name)) {
      this.upgradeDecisions.set(name, (JSON.parse(value) as { format: unknown }).format !== null)
    }
    if (kind === 'type') {
      this.types.set(name, { ...this.of(name), ...readTypeSetting(setting, value, offset, this.of(name)) })
    }
  }

  private applyCalendarEdit(key: string, name: string, value: string | undefined, offset: number): void {
    if (value === undefined) return void this.calendarEditKeys.delete(key)
    this.calendarEditKeys.add(key)
    if (key.startsWith('edit/')) return this.calendars.edit(name, readStoredCalendarEdit(value), offset)
    if (this.calendars.byName.has(name)) return
    this.calendars.set(readCalendarName(name), readStoredCalendar(value), offset)
    if (this.ownCreations.has(key)) this.ownCreations.set(key, true)
  }

  private applyOperation(key: string, value: string | undefined, offset: number): void {
    const [, result, kind, id, stop] = /^(result\/)?(bulk|redrive)\/([^/]+)(\/stop)?$/.exec(key) ?? []
    if (id === undefined) return
    const log = kind === 'bulk' ? this.bulkLog : this.redriveLog
    if (result) log.applyResult(id, value)
    else if (stop) log.applyStop(id, value)
    else log.applyRequest(id, value, offset)
  }
}

function typeRecord(type: string, [name, value]: [string, unknown]): OutgoingRecord {
  return { key: `type/${type}/${name}`, value: JSON.stringify(value) }
}
