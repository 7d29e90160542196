import type { NamespaceView } from '../../../model/overview'
import { formatDuration } from '../../../model/time/duration'
import type { HttpAnswer } from '../../../support/http-call'
import { count, described, listOf, objectOf, oneOf, text } from '../../../support/json-schema'
import { ok } from '../answers'
import type { Backend } from '../backend'
import { reading, ref, type Resource, withBackend } from '../route'

// No route changes these settings. They limit what a caller can make the servers do, so a token must not widen them.

async function showNamespace({ names, settings, config }: Backend): Promise<HttpAnswer> {
  // Another server may have started a moment ago. While Kafka is away, what was last read is the answer.
  await Promise.allSettled([config.catchUp()])
  const { allowTarget, allowFollowUps, retentionMs } = config.serverSettings
  return ok({
    namespace: names.namespace,
    shards: settings.shardCount,
    encoding: settings.encoding,
    allow_target: allowTarget.patterns,
    allow_follow_ups: allowFollowUps.patterns,
    retention: formatDuration(retentionMs),
  } satisfies NamespaceView)
}

export const NAMESPACE: Resource = {
  routes: [
    {
      method: 'GET',
      path: '/namespace',
      operation: reading('getNamespace', 'The settings that all servers and clients share', ref('Namespace'), [503]),
      answer: withBackend(showNamespace),
    },
  ],
  schemas: {
    Namespace: objectOf({
      namespace: text,
      shards: count,
      encoding: oneOf(['json', 'avro']),
      allow_target: described('Patterns of the topics that delayed messages may go to.', listOf(text)),
      allow_follow_ups: described('Patterns of the types whose workers may send follow-ups.', listOf(text)),
      retention: described('How long a finished job is kept.', text),
    }),
  },
}
