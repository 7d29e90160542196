import type { Reshard } from '../../model/reshard'
import type { AvroSource } from '../../protocol/encoding/encoding'
import type { Names } from '../../protocol/names'
import type { Clock } from '../../support/clock'
import type { BackupLog } from '../log'

/** The namespace that is being backed up. A simulation can supply all of it. */
export interface Source {
  log: BackupLog
  names: Names
  namespaceId: string
  /** It is kept up to date. */
  config: { readonly shardCount: number; readonly reshards: { readonly all: readonly Reshard[] } }
  /** How long the changelog keeps a tombstone. */
  tombstoneRetentionMs: number
  avro: AvroSource
  clock: Clock
}
