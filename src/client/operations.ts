import type { KeyView } from '../model/overview'
import type { Counts } from '../model/stats'
import { sleep } from '../support/clock'
import { pathWith } from '../support/http-call'
import { timeToWire, type Time } from './job-input'
import type { ServerPool } from './server-pool'
import { type Key, type KeySettings, readKeyView, type TypeSettings, typeSettingsToWire } from './type-settings'
import { fromWire } from './views'

/** Long, because the servers count the matching runs before they answer. */
const REDRIVE_TIMEOUT_MS = 30_000
const PROGRESS_INTERVAL_MS = 250

/** Selects failed runs. An empty filter matches all of them. */
export interface FailedRunFilter {
  type?: string
  /** Failed at or after this. */
  from?: Time
  /** Failed at or before this. */
  to?: Time
  /** A case-insensitive substring of the error or its code. */
  error?: string
  /** The `pattern` of a group that `GET /dead/groups` returns. */
  pattern?: string
}

/** A run that failed, and has not been retried. */
export interface FailedRun {
  jobId: string
  type: string
  scheduledTime: Date
  attempts: number
  failedAt: Date
  code: string
  error: string
}

/** How failed runs are retried. */
export interface RedriveOptions {
  /** A duration over which the retries are spread. */
  spread?: string
  /** Count the matching runs, but retry none. */
  dryRun?: boolean
  onProgress?: (progress: { matched: number; retried: number }) => void
}

/** Operations and queries on many jobs at once. They need a running server. */
export class Operations {
  constructor(private readonly servers: Pick<ServerPool, 'call'>) {}

  /** Each type that has jobs, a pause or a limit. */
  async types(): Promise<(TypeSettings & { type: string; counts: Counts })[]> {
    return (await this.get<{ types: object[] }>('/types')).types.map(fromWire) as []
  }

  /** Changes only what is given; null lifts a limit. It takes effect everywhere within two seconds. */
  async setType(type: string, changes: Partial<TypeSettings>): Promise<TypeSettings> {
    const call = {
      method: 'PATCH',
      path: `/types/${encodeURIComponent(type)}`,
      body: JSON.stringify(typeSettingsToWire(changes)),
    }
    return fromWire(JSON.parse(await this.servers.call(call)) as object) as unknown as TypeSettings
  }

  /** A paced type's keys with the most waiting, and then idle ones that have settings of their own. */
  async keys(type: string, { limit }: { limit?: number } = {}): Promise<Key[]> {
    return (await this.get<{ keys: KeyView[] }>(pathWith(keysPath(type), { limit }))).keys.map(readKeyView)
  }

  /** One key of a paced type, even if it is idle. */
  async key(type: string, key: string): Promise<Key> {
    return readKeyView(await this.get(`${keysPath(type)}/${encodeURIComponent(key)}`))
  }

  /** Changes only what is given; null restores a default. It takes effect within two seconds. */
  async setKey(type: string, key: string, changes: Partial<KeySettings>): Promise<KeySettings & { key: string }> {
    const call = {
      method: 'PATCH',
      path: `${keysPath(type)}/${encodeURIComponent(key)}`,
      body: JSON.stringify(changes),
    }
    return JSON.parse(await this.servers.call(call)) as KeySettings & { key: string }
  }

  /** Deletes a type's topic, pause and limits. It is refused while the type has unfinished jobs or workers. */
  async removeType(type: string): Promise<void> {
    await this.servers.call({ method: 'DELETE', path: `/types/${encodeURIComponent(type)}` })
  }

  /** Yields the matching failed runs, ordered by job id and then by time. */
  async *failedRuns(filter: FailedRunFilter = {}): AsyncGenerator<FailedRun> {
    for (let cursor: string | null = ''; cursor !== null;) {
      const page: { runs: object[]; cursor: string | null } = await this.get(
        pathWith('/dead', { ...rangeToWire(filter), limit: 1000, cursor }),
      )
      yield* page.runs.map(fromWire) as unknown as FailedRun[]
      cursor = page.cursor
    }
  }

  /**
   * Retries every matching failed run, and resolves once all are reopened. The servers finish the redrive even if this
   * process exits.
   */
  async redrive(
    filter: FailedRunFilter,
    { spread, dryRun, onProgress }: RedriveOptions = {},
  ): Promise<{ matched: number; retried: number }> {
    const call = {
      method: 'POST',
      path: '/dead/retry',
      body: JSON.stringify({ ...rangeToWire(filter), spread, dry_run: dryRun }),
    }
    const { id, matched } = JSON.parse(await this.servers.call(call, REDRIVE_TIMEOUT_MS)) as {
      id?: string
      matched: number
    }
    for (; id !== undefined; await sleep(PROGRESS_INTERVAL_MS)) {
      const { retried, done } = await this.get<{ retried: number; done: boolean }>(`/dead/retry/${id}`)
      onProgress?.({ matched, retried })
      if (done) return { matched, retried }
    }
    return { matched, retried: 0 }
  }

  /** How many runs are due in each interval; by default each hour of the next day. A recurring job counts once. */
  async forecast(
    range: { from?: Time; to?: Time; step?: string } = {},
  ): Promise<{ from: Date; runs: number; types: Record<string, number> }[]> {
    const { intervals } = await this.get<{
      intervals: { from: string; runs: number; types: Record<string, number> }[]
    }>(pathWith('/forecast', rangeToWire(range)))
    return intervals.map((interval) => ({ ...interval, from: new Date(interval.from) }))
  }

  /** Everything due before this has been dispatched. Null while a shard has no owner. */
  async watermark(): Promise<Date | null> {
    const { watermark } = await this.get<{ watermark: string | null }>('/cluster')
    return watermark === null ? null : new Date(watermark)
  }

  private async get<Answer>(path: string): Promise<Answer> {
    return JSON.parse(await this.servers.call({ method: 'GET', path })) as Answer
  }
}

function keysPath(type: string): string {
  return `/types/${encodeURIComponent(type)}/keys`
}

function rangeToWire({ from, to, ...rest }: { from?: Time; to?: Time }): Record<string, string | number | undefined> {
  return { ...rest, from: timeToWire('from', from), to: timeToWire('to', to) }
}
