// What docs/production.md asks for, as far as the servers can tell. None of it matters on a developer's machine.
import { BACKUP_AGE_MAX_MS, type Finding } from '../../model/overview'
import { MINUTE_MS, roughDuration } from '../../model/time/duration'
import type { BackupNote } from '../../namespace/backup-note'
import { type Facts, type ServerSetup, shardsAre } from './facts'

const SCRAPE_AGE_MAX_MS = 5 * MINUTE_MS
/** A server must have room to take another's shards, and for RocksDB to merge their files. */
const FREE_BYTES_MIN = { timesStored: 1, bytes: 1024 ** 3 }

export interface ProductionFacts extends Facts {
  backup: BackupNote | null | Error
  disks: { url: string; storedBytes: number; freeBytes: number }[]
}

const warning = (code: Finding['code'], message: string, advice: string): Finding => ({
  severity: 'warning',
  code,
  message,
  advice,
})

export function checkProduction(facts: ProductionFacts): Finding[] {
  return [setups, backup, zones, disks, versions].flatMap((check) => [...check(facts)])
}

function* setups({ servers, now }: Facts): Generator<Finding> {
  const checks: [(setup: ServerSetup) => boolean, Finding['code'], string, string][] = [
    [
      ({ access }) => access === 'open',
      'shared_access',
      'Anyone who can reach it may do everything',
      'Give it --access.',
    ],
    [
      ({ access }) => access === 'flags',
      'shared_access',
      'Callers share its tokens, so the audit log cannot tell them apart',
      'Give it --access, with a token for each caller, in place of --token and --read-token.',
    ],
    [
      ({ hasTls, isOnLoopback }) => !hasTls && !isOnLoopback,
      'no_tls',
      'Tokens and payloads reach it unencrypted',
      'Give it --tls-cert and --tls-key, unless a service mesh encrypts for it.',
    ],
    [
      ({ hasTlsToKafka }) => !hasTlsToKafka,
      'no_tls',
      'Its connections to Kafka are not encrypted',
      'Give it a --kafka-config with security.protocol=SSL or SASL_SSL.',
    ],
    [
      ({ scrapedAt }) => now - (scrapedAt ?? 0) > SCRAPE_AGE_MAX_MS,
      'not_monitored',
      `Nothing has read its /metrics in the last ${roughDuration(SCRAPE_AGE_MAX_MS)}`,
      'Have Prometheus scrape every server, and load the alerts.',
    ],
  ]
  for (const [fails, code, cause, advice] of checks) {
    const urls = servers.flatMap(({ url, report }) => (report && fails(report.setup) ? url : []))
    const more = urls.length > 1 ? `, and ${urls.length - 1} more` : ''
    if (urls.length > 0) yield warning(code, `${cause}: the server at ${urls[0]}${more}.`, advice)
  }
}

function* backup({ backup: note, now }: ProductionFacts): Generator<Finding> {
  if (note instanceof Error) {
    yield warning('not_checked', `The backup could not be checked: ${note.message}.`, "Check the servers' ACLs.")
  } else if (!note?.isFollowed || now - note.at > BACKUP_AGE_MAX_MS) {
    const message = note
      ? `The latest backup is ${roughDuration(now - note.at)} old, and none is following.`
      : 'No backup has been taken.'
    yield warning('no_backup', message, 'Run "duewheel backup DIR --follow", with DIR apart from the brokers.')
  }
}

function* zones({ servers, owners, standbyCount }: Facts): Generator<Finding> {
  if (standbyCount === 0) {
    yield warning(
      'no_standby',
      'The servers keep no standbys, so a lost one delays its jobs.',
      'Run two or more, without --standbys 0.',
    )
    return
  }
  const zoneOf = (url: string | undefined): string | null =>
    servers.find((server) => server.url === url)?.report?.setup.zone ?? null
  const isSpread = (shard: number): boolean =>
    servers.some(
      ({ url, report }) => report?.shards[shard]?.role === 'standby' && zoneOf(url) !== zoneOf(owners[shard]),
    )
  const inOneZone = [...owners.keys()].filter((shard) => !isSpread(shard))
  if (inOneZone.length === 0) return
  const message = `${shardsAre(inOneZone)} without a standby in another zone.`
  yield warning('one_zone', message, 'Run servers in two zones or more, and give each its --zone.')
}

function* disks({ disks }: ProductionFacts): Generator<Finding> {
  for (const { url, storedBytes, freeBytes } of disks) {
    if (freeBytes >= Math.max(FREE_BYTES_MIN.timesStored * storedBytes, FREE_BYTES_MIN.bytes)) continue
    const [stored, free] = [storedBytes, freeBytes].map((bytes) => (bytes / 1e9).toFixed(1))
    const message = `The server at ${url} stores ${stored} GB, and has ${free} GB free.`
    yield warning('disk_low', message, "Keep as much free as it stores, so that it can take another server's shards.")
  }
}

function* versions({ servers }: Facts): Generator<Finding> {
  const all = [...new Set(servers.flatMap(({ report }) => report?.version ?? []))].sort()
  if (all.length > 1) yield warning('mixed_versions', `The servers run ${all.join(' and ')}.`, 'Finish the rollout.')
}
