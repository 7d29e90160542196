import { mkdir } from 'node:fs/promises'
import { Admin } from '../../kafka/admin'
import { Cluster } from '../../kafka/connection/cluster'
import type { KafkaOptions } from '../../kafka/connection/options'
import { LATEST_FORMAT } from '../../model/format'
import { type BackupNote, writeBackupNote } from '../../namespace/backup-note'
import type { NamespaceSettings } from '../../namespace/config-topic'
import { encodingOf, followConfig } from '../../namespace/settings'
import { readTombstoneRetentionMs } from '../../namespace/topics'
import { Names } from '../../protocol/names'
import { refuseNewerFormat } from '../../shard/format/values'
import { systemClock } from '../../support/clock'
import { type Logger, OutageLog } from '../../support/logger'
import type { Moment } from '../entries'
import { BrokenChain, MomentPostponed } from '../errors'
import { ChainWriter } from '../files/chain-writer'
import { isUsable, listChains, newChainFolder } from '../files/directory'
import { PRIVATE } from '../files/manifest'
import { backupLogOn } from '../log'
import { MomentTaker } from './moment-taker'
import type { Source } from './source'

export interface BackupOptions extends KafkaOptions {
  namespace?: string
  directory: string
  logger: Logger
  /** Where one file ends and the next begins. */
  fileBytes?: number
}

/** It never rejects, since the backup is good without it. */
export type TellServers = (note: BackupNote) => Promise<void>

/** A chain that is being written. */
export class OpenChain {
  private readonly taker: MomentTaker

  constructor(
    source: Source,
    readonly folder: string,
    readonly writer: ChainWriter,
    last: Moment | null,
  ) {
    this.taker = new MomentTaker(source, writer.append, last)
  }

  static async begin(source: Source, { directory, fileBytes }: BackupOptions): Promise<OpenChain> {
    const { names, namespaceId, clock } = source
    const folder = newChainFolder(directory, clock.now())
    const writer = await ChainWriter.begin(folder, { namespace: names.namespace, namespaceId }, fileBytes)
    return new OpenChain(source, folder, writer, null)
  }

  takeMoment(): Promise<Moment> {
    return this.taker.take()
  }

  close(): Promise<void> {
    this.taker.close()
    return this.writer.close()
  }
}

/** Takes a new base. `onProgress` is told now and then how many bytes have been written. */
export async function backUp(
  options: BackupOptions,
  onProgress?: (bytes: number) => void,
): Promise<{ folder: string; at: number; bytes: number }> {
  const takeBase = async (source: Source, tellServers: TellServers): ReturnType<typeof backUp> => {
    const chain = await OpenChain.begin(source, options)
    const timer = setInterval(() => onProgress?.(chain.writer.bytes), 100)
    try {
      const { at } = await chain.takeMoment()
      await tellServers({ at, isFollowed: false })
      return { folder: chain.folder, at, bytes: chain.writer.bytes }
    } finally {
      clearInterval(timer)
      await chain.close()
    }
  }
  // A reshard's cut-over spoils a base that is under way.
  return withSource(options, takeBase).catch((error: unknown) => {
    if (error instanceof BrokenChain) return withSource(options, takeBase)
    throw error
  })
}

/** Connects to the namespace for as long as `use` takes, or until the signal aborts. */
export async function withSource<Result>(
  options: BackupOptions,
  use: (source: Source, tellServers: TellServers) => Promise<Result>,
  signal?: AbortSignal,
): Promise<Result> {
  const { directory, schemaRegistry, logger } = options
  const [names, cluster] = [new Names(options.namespace), new Cluster(options, logger)]
  const close = (): void => cluster.close()
  signal?.addEventListener('abort', close)
  try {
    const admin = new Admin(cluster)
    const config = await followConfig(cluster, admin, names)
    if (!config) throw new MomentPostponed(`there is no namespace ${names.namespace}, or it is being restored`)
    const settings = config.settings!
    const { id: namespaceId, storageFormat } = settings
    refuseNewerFormat(storageFormat, `the namespace ${names.namespace}`)
    if (storageFormat < LATEST_FORMAT) {
      throw new MomentPostponed(`the namespace has format ${storageFormat}: start a server of this release first`)
    }
    await mkdir(directory, { recursive: true, mode: PRIVATE.folder }).catch((error: NodeJS.ErrnoException) => {
      throw error.code === 'EEXIST' ? new Error(`${directory} is a file: give a directory`) : error
    })
    await refuseOtherNamespace(directory, names, settings)
    const tombstoneRetentionMs = await readTombstoneRetentionMs(admin, names)
    const avro = encodingOf(settings, names, schemaRegistry, logger)
    const source = {
      log: backupLogOn(cluster),
      names,
      namespaceId,
      config,
      tombstoneRetentionMs,
      avro,
      clock: systemClock,
    }
    const outage = new OutageLog(logger, 'telling the servers of this backup')
    const tellServers: TellServers = (note) =>
      writeBackupNote(admin, names, note).then(
        () => outage.clear(),
        (error) => (signal?.aborted ? undefined : outage.report(error)),
      )
    return await use(source, tellServers).finally(() => avro.close())
  } finally {
    signal?.removeEventListener('abort', close)
    close()
  }
}

/** Servers that find an empty cluster make a new, empty namespace. Its backup must not take the place of the lost one's. */
async function refuseOtherNamespace(
  directory: string,
  { namespace }: Names,
  settings: NamespaceSettings,
): Promise<void> {
  const manifests = (await listChains(directory)).filter(isUsable).map(({ manifest }) => manifest)
  const [newest] = manifests
  if (newest && newest.namespace !== namespace) {
    throw new Error(
      `${directory} has a backup of the namespace ${newest.namespace}: give ${namespace} its own directory`,
    )
  }
  if (newest && !manifests.some(({ namespaceId }) => [settings.id, settings.restoredFrom].includes(namespaceId))) {
    throw new Error(
      `${directory} has a backup of an earlier namespace ${namespace}, and this one was not restored from it: restore it, or use another directory`,
    )
  }
}
