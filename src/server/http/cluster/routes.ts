import { count, described, flag, listOf, number, objectOf, orNull, text, time } from '../../../support/json-schema'
import { internalRoute, reading, ref, type Resource, withBackend } from '../route'
import { answerCluster, ownReport } from './cluster'
import { ownForwarding } from './forwarding'

const restored = described('From 0 to 1, while the changelog is read.', orNull(number))

export const CLUSTER: Resource = {
  routes: [
    {
      method: 'GET',
      path: '/cluster',
      role: 'monitor',
      takesSomeTypes: true,
      operation: reading('getCluster', 'The servers, and who has each shard', ref('Cluster'), [503]),
      answer: withBackend(answerCluster),
    },
    // A server that refused pings because it is busy would look dead.
    { ...internalRoute('ping', ({ ownership }) => Promise.resolve(ownership.pong())), isAlwaysAdmitted: true },
    internalRoute('report', ownReport),
    internalRoute('forwarding', ownForwarding),
    internalRoute('clean-spans', ({ layout }) => Promise.resolve(layout().misplaced.cleanSpans())),
    internalRoute('survey', ({ layout }) => Promise.resolve(layout().misplaced.requestSurvey())),
  ],
  schemas: {
    Cluster: objectOf({
      namespace: text,
      format: described("The version of the namespace's stored data.", count),
      encoding: { type: 'string', enum: ['json', 'avro'] },
      retention: described('How long the server that answers keeps a finished job.', text),
      watermark: described('Everything due before this has been dispatched.', orNull(time)),
      servers: listOf(
        objectOf({
          url: text,
          reachable: flag,
          version: orNull(text),
          zone: orNull(text),
          clock_skew_ms: orNull({ type: 'integer' }),
        }),
      ),
      last_backup: described('Null if none is known.', orNull(objectOf({ at: time, followed: flag }))),
      departed: described(
        'The servers that have left within the last hour.',
        listOf(objectOf({ url: text, left_at: time })),
      ),
      shards: listOf(
        objectOf({
          shard: count,
          owner: orNull(text),
          serving: flag,
          restored,
          command_lag: described('In offsets.', orNull(count)),
          watermark: orNull(time),
          standbys: listOf(objectOf({ url: text, warm: flag, restored })),
        }),
      ),
    }),
  },
}
