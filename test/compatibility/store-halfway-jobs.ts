import { mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { createRequire } from 'node:module'
import { tmpdir } from 'node:os'
import { join, resolve } from 'node:path'
import { stderrLogger as logger } from '../../src/support/logger'
import { http } from '../support/deployment'
import { KafkaTools } from '../support/kafka-tools'
import { play, STORIES } from './halfway-jobs'
import { archive, HALFWAY_JOBS_ARCHIVE, SERVER, startKafka } from './stored-namespace'

// Stores a namespace of format 2 with the first half of each story. Give it the folder of release 2, built.

const { Server } = createRequire(resolve(process.argv[2], 'package.json'))('./dist/server/server')

async function main() {
  const directory = mkdtempSync(join(tmpdir(), 'duewheel-stored-'))
  const kafka = await startKafka(directory)
  const tools = new KafkaTools(kafka.brokers)
  const server = new Server({ ...SERVER, brokers: kafka.brokers, logger, dataDir: join(directory, 'data') })
  await server.start()
  await server.ready()
  for (const [name, { before }] of Object.entries(STORIES)) {
    // No execution may count as aged out.
    const configs = { 'retention.ms': '6000000000000', 'message.timestamp.type': 'LogAppendTime' }
    await tools.createTopic({ topic: `${SERVER.namespace}.run.${name}`, partitionCount: SERVER.partitions, configs })
    for (const step of before) await play(server, tools, name, step)
  }
  const answers = {}
  for (const path of ['/jobs?limit=1000', '/dead', '/types']) answers[path] = (await http(server, 'GET', path)).json
  writeFileSync(join(directory, 'answers.json'), JSON.stringify(answers))
  await server.stop()
  tools.close()
  await kafka.stop()
  // The other archive of this format has a data directory.
  rmSync(join(directory, 'data'), { recursive: true })
  archive(directory, HALFWAY_JOBS_ARCHIVE)
}

main().catch((error) => {
  console.error(error)
  process.exit(1)
})
