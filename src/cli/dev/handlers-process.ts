// The entry point of the process in which `duewheel dev` runs a handlers module. It ends when its parent disconnects.
import { once } from 'node:events'
import { Rejection } from '../../model/rejection'
import { messageOf } from '../../support/logger'
import { readHandlers } from '../../worker/handlers/read-handlers'
import { Worker } from '../../worker/worker'
import { loadHandlers } from '../load-handlers'
import { UsageError } from '../process'
import { compiledFiles } from '../typescript/import-typescript'
import { DEV_LOGGER } from './logger'

export type FromHandlersProcess = { types: string[] } | { error: string; isUsageError: boolean } | 'started'

/** Messages are wrapped, since a handlers module may send some of its own, as it would to a process manager. */
export interface Envelope {
  duewheel?: FromHandlersProcess
  /** The source files that the module is made of, as far as they are known. */
  files: string[]
}

function tell(message: FromHandlersProcess): void {
  const envelope: Envelope = { duewheel: message, files: compiledFiles() }
  process.send?.(envelope, undefined, undefined, () => undefined)
}

async function run(file: string): Promise<void> {
  const module = await loadHandlers(file)
  const types = [...readHandlers(module.handlers).keys()]
  const told = once(process, 'message') as Promise<[{ brokers: string }]>
  tell({ types })
  const [{ brokers }] = await told
  const worker = new Worker({ ...module, brokers, logger: DEV_LOGGER })
  stop = () => worker.stop()
  await worker.start()
  tell('started')
}

let stop = (): Promise<void> => Promise.resolve()
// Ctrl-C reaches this process too, but the parent decides in which order things stop.
process.on('SIGINT', () => undefined)
process.on('disconnect', () => void stop().finally(() => process.exit()))
run(process.argv[2]!).catch((error: unknown) =>
  tell({ error: messageOf(error), isUsageError: error instanceof UsageError || error instanceof Rejection }),
)
