import { parentPort, workerData } from 'node:worker_threads'
import type { BearerToken } from '../../kafka/connection/options'
import { KafkaError } from '../../kafka/errors'
import { type Logger, messageOf } from '../../support/logger'
import type { EngineOptions, FromEngine, ToEngine } from '../messages'
import { HttpEngine } from './http-engine'
import { KafkaEngine } from './kafka-engine'

// The entry point of a worker's engine thread.

const post = (message: FromEngine): void =>
  parentPort?.postMessage(message, message.kind === 'run' ? [message.executions.payloads] : [])
const relay = (level: keyof Logger) => (details: object, message: string) =>
  post({ kind: 'log', level, details, message })

type TokenAnswer = Extract<ToEngine, { kind: 'token' }>['token']
const tokenWaiters = new Map<number, (answer: TokenAnswer) => void>()
let lastTokenId = 0

async function askForToken(): Promise<BearerToken> {
  const id = ++lastTokenId
  post({ kind: 'token wanted', id })
  const answer = await new Promise<TokenAnswer>((resolve) => tokenWaiters.set(id, resolve))
  tokenWaiters.delete(id)
  if (!('error' in answer)) return answer
  throw answer.isFinal ? new KafkaError('AUTHENTICATION_FAILED', answer.error) : new Error(answer.error)
}

const options = workerData as EngineOptions
const { source } = options
const logger = { info: relay('info'), warn: relay('warn'), error: relay('error') }
if ('kafka' in source && source.usesTokens) {
  source.kafka.sasl = { mechanism: 'oauthbearer', oauthBearerProvider: askForToken }
}
const engine =
  'kafka' in source
    ? new KafkaEngine(source.kafka, options, logger, post)
    : new HttpEngine(source, options, logger, post)

parentPort?.on('message', (message: ToEngine) => {
  if (message.kind === 'updates') engine.attempts?.update(message)
  else if (message.kind === 'pong') engine.handlerThread.onPong()
  else if (message.kind === 'progress') engine.attempts?.setProgress(message.id, message.value)
  else if (message.kind === 'checkpoint') void engine.attempts?.saveCheckpoint(message.id, message.json)
  else if (message.kind === 'token') tokenWaiters.get(message.id)?.(message.token)
  else void engine.stop(message.drainTimeoutMs).then(() => post({ kind: 'stopped' }))
})

engine.start().then(
  () => post({ kind: 'ready' }),
  (error: unknown) => post({ kind: 'failed', message: messageOf(error) }),
)
