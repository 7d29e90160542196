import { execFileSync } from 'node:child_process'
import { readdirSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import { LocalKafka } from '../../src/local-kafka/local-kafka'

// A stored namespace is a broker's own files and a server's data directory, in one archive.

const FOR_EVER = '36500d'
export const SERVER = {
  namespace: 'stored',
  partitions: 2,
  port: 0,
  retention: FOR_EVER,
  allowTarget: ['orders'],
  allowFollowUps: ['step'],
}

/** However old the archive is by now, this broker lets nothing in it expire. */
export function startKafka(directory) {
  const properties = {
    'log.initial.task.delay.ms': 2 ** 31 - 1,
    'log.cleaner.backoff.ms': 2 ** 31 - 1,
    'log.index.size.max.bytes': 65536,
  }
  return LocalKafka.start({ directory: join(directory, 'kafka'), properties })
}

export const archiveOf = (format) => join(__dirname, `format-${format}.tar.gz`)
export const STORED_FORMATS = readdirSync(__dirname)
  .flatMap((name) => /^format-(\d+)\./.exec(name)?.[1] ?? [])
  .map(Number)

export const backupArchiveOf = (format) => join(__dirname, `backup-${format}.tar.gz`)
export const STORED_BACKUPS = readdirSync(__dirname)
  .flatMap((name) => /^backup-(\d+)\./.exec(name)?.[1] ?? [])
  .map((format) => ({ format, archive: backupArchiveOf(format) }))

/** A second namespace of format 1, whose jobs have to change shards. */
export const KEYED_JOBS = {
  archive: join(__dirname, 'format-1-keyed-jobs.tar.gz'),
  server: { ...SERVER, partitions: 3 },
}

/** A second namespace of format 2: see halfway-jobs.ts. */
export const HALFWAY_JOBS_ARCHIVE = join(__dirname, 'format-2-halfway-jobs.tar.gz')

/** Packs the directory, and removes it. */
export function archive(directory, file) {
  // Logs and options would name the machine that it was made on.
  const excluded = ['kafka.log', 'server.properties', 'LOG*', 'OPTIONS-*'].map((name) => `--exclude=${name}`)
  execFileSync('tar', ['czf', file, '--owner=0', '--group=0', '--numeric-owner', ...excluded, '-C', directory, '.'])
  rmSync(directory, { recursive: true })
}
