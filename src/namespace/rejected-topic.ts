import type { Cluster } from '../kafka/connection/cluster'
import { LIMITS } from '../model/limits'
import { fitsRejectedFilter, type RejectedCommand, type RejectedFilter } from '../model/rejected-command'
import { HOUR_MS } from '../model/time/duration'
import type { AvroSource } from '../protocol/encoding/encoding'
import type { Names } from '../protocol/names'
import { decodeRejected } from '../protocol/rejected-records'
import { cachedCall } from '../support/cached-call'
import { NewestFirst, type NewestPage } from './newest-first'

const RECENT_FRESH_MS = 1000

export type RejectedPage = NewestPage<RejectedCommand>

/** Reads NS.rejected. */
export class RejectedTopic {
  private readonly reader: NewestFirst
  /** The refusals of the last hour, up to a page. However many dashboards and probes ask, they share one read. */
  readonly recent = cachedCall(RECENT_FRESH_MS, () => this.readPage({ from: Date.now() - HOUR_MS }, LIMITS.pageJobs))

  constructor(
    cluster: Cluster,
    names: Names,
    private readonly config: { readonly shardCount: number },
    private readonly avro: AvroSource,
  ) {
    this.reader = new NewestFirst(cluster, names.rejected)
  }

  readPage(filter: RejectedFilter, limit: number, positions?: readonly number[]): Promise<RejectedPage> {
    const request = { partitionCount: this.config.shardCount, from: filter.from, limit, positions }
    return this.reader.readPage(request, async (value) => {
      await this.avro.prepare(value)
      const found = decodeRejected(value, this.avro)
      return found && fitsRejectedFilter(filter, found) ? found : null
    })
  }
}
