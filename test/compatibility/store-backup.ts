// Stores a followed backup of today's format, with what a server said about its jobs.
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { FollowedBackup } from '../../src/backup/save/follow'
import { LocalKafka } from '../../src/local-kafka/local-kafka'
import { LATEST_FORMAT } from '../../src/model/format'
import { Deployment } from '../support/deployment'
import { until } from '../support/until'
import { makeVariedJobs, readVariedJobs } from '../support/varied-jobs'
import { archive, backupArchiveOf, SERVER } from './stored-namespace'

async function main() {
  const scratch = (process.env.TEST_DIRECTORY = mkdtempSync(join(tmpdir(), 'duewheel-backup-')))
  const kafka = await LocalKafka.start({ directory: join(scratch, 'kafka') })
  const deployment = new Deployment(kafka.brokers, SERVER.namespace)
  try {
    const { brokers, namespace, logger } = deployment
    const [stored, stopping] = [join(scratch, 'stored'), new AbortController()]
    mkdirSync(stored)
    const server = await deployment.server('server', SERVER)
    const backup = new FollowedBackup({ brokers, namespace, logger, directory: join(stored, 'backup'), keepMs: 1e9 })
    const ended = backup.run(stopping.signal)
    await until(() => backup.savedUpTo)
    await makeVariedJobs(deployment)
    writeFileSync(join(stored, 'answers.json'), JSON.stringify(await readVariedJobs(server)))
    const readAt = Date.now()
    await until(() => backup.savedUpTo > readAt)
    stopping.abort()
    await ended
    archive(stored, backupArchiveOf(LATEST_FORMAT))
  } finally {
    await deployment.close()
    await kafka.kill()
    rmSync(scratch, { recursive: true })
  }
}

void main()
