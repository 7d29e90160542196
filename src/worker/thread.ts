import { parentPort, workerData } from 'node:worker_threads'
import { type Logger, messageOf } from '../runtime/logger'
import { Engine } from './engine'
import type { EngineOptions, FromEngine, ToEngine } from './messages'

// The entry point of a worker's Kafka thread.

const post = (message: FromEngine): void =>
  parentPort?.postMessage(message, message.kind === 'run' ? [message.assignments.payloads] : [])
const relay = (level: keyof Logger) => (details: object, message: string) =>
  post({ kind: 'log', level, details, message })
const engine = new Engine(
  workerData as EngineOptions,
  { info: relay('info'), warn: relay('warn'), error: relay('error') },
  post,
)

parentPort?.on('message', (message: ToEngine) => {
  if (message.kind === 'ended') engine.attempts?.end(message.endings)
  else if (message.kind === 'progress') engine.attempts?.setProgress(message.id, message.value)
  else void engine.stop(message.drainTimeoutMs).then(() => post({ kind: 'stopped' }))
})

engine.start().then(
  () => post({ kind: 'ready' }),
  (error: unknown) => post({ kind: 'failed', message: messageOf(error) }),
)
