import { readFlag, refuseUnknown } from '../../../model/field-readers'
import { LIMITS } from '../../../model/limits'
import type { NamespaceView } from '../../../model/overview'
import { formatDuration } from '../../../model/time/duration'
import type { HttpAnswer } from '../../../support/http-call'
import { count, described, flag, listOf, objectOf, oneOf, text } from '../../../support/json-schema'
import { changesOf } from '../../setting-changes'
import { ok } from '../answers'
import type { Backend } from '../backend'
import { reading, ref, type Request, type Resource, valuesOf, withBackend } from '../route'

// Only the pause can be changed here. The other settings limit what a caller can make the servers do, so a token must not widen them.

async function showNamespace({ names, settings, config }: Backend): Promise<HttpAnswer> {
  // Another server may have started a moment ago. While Kafka is away, what was last read is the answer.
  await Promise.allSettled([config.catchUp()])
  const { allowTarget, allowFollowUps, retentionMs } = config.serverSettings
  return ok({
    namespace: names.namespace,
    paused: config.pause.isPaused,
    shards: config.shardCount,
    encoding: settings.encoding,
    allow_target: allowTarget.patterns,
    allow_follow_ups: allowFollowUps.patterns,
    retention: formatDuration(retentionMs),
  } satisfies NamespaceView)
}

/** Works even if no shard is available, since it is the emergency stop. */
async function changeNamespace(backend: Backend, request: Request): Promise<HttpAnswer> {
  const values = valuesOf(request)
  refuseUnknown(values, ['paused'])
  const paused = values.paused === undefined ? undefined : readFlag('paused', values.paused)
  const { config, audit } = backend
  await config.catchUp()
  const changes = changesOf({ paused: config.pause.isPaused }, { paused })
  if (changes.paused) {
    await audit.record({ actor: request.actor, action: 'namespace.change', changes })
    await config.changePause(paused!)
  }
  return showNamespace(backend)
}

const PAUSED = described('While it is true, nothing is dispatched, and workers start nothing.', flag)

export const NAMESPACE: Resource = {
  routes: [
    {
      method: 'GET',
      path: '/namespace',
      role: 'monitor',
      takesSomeTypes: true,
      operation: reading('getNamespace', 'The settings that all servers and clients share', ref('Namespace'), [503]),
      answer: withBackend(showNamespace),
    },
    {
      method: 'PATCH',
      path: '/namespace',
      role: 'operate',
      bodyBytesMax: LIMITS.commandBytes,
      operation: {
        ...reading('changeNamespace', 'Pause or resume every type', ref('Namespace'), [400, 413, 503]),
        body: { content: { 'application/json': objectOf({}, { paused: PAUSED }) } },
      },
      answer: withBackend(changeNamespace),
    },
  ],
  schemas: {
    Namespace: objectOf({
      namespace: text,
      paused: PAUSED,
      shards: count,
      encoding: oneOf(['json', 'avro']),
      allow_target: described('Patterns of the topics that delayed messages may go to.', listOf(text)),
      allow_follow_ups: described('Patterns of the types whose workers may send follow-ups.', listOf(text)),
      retention: described('How long a finished job is kept.', text),
    }),
  },
}
