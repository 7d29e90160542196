import { LIMITS } from '../../../model/limits'
import { RESHARD_PHASES } from '../../../model/reshard'
import { count, described, flag, listOf, number, objectOf, orNull, text } from '../../../support/json-schema'
import { ownDiskUse } from '../../reshard/disk'
import { ownSplitStatuses } from '../../reshard/keeper'
import { internalRoute, reading, ref, type Resource, valuesOf, withBackend } from '../route'
import { showReshard, startReshard, stopReshard } from './reshard'

const VIEW = {
  phase: described('Null if the namespace has never had a reshard.', { enum: [...RESHARD_PHASES, 'planned', null] }),
  from: count,
  to: count,
  progress: described('From 0 to 1, of the phase.', orNull(number)),
  waiting_for: orNull(text),
}

export const RESHARD: Resource = {
  routes: [
    {
      method: 'GET',
      path: '/reshard',
      role: 'monitor',
      takesSomeTypes: true,
      operation: reading('getReshard', 'The latest reshard, and how far it has come', ref('Reshard'), [503]),
      answer: withBackend(showReshard),
    },
    {
      method: 'POST',
      path: '/reshard',
      role: 'operate',
      bodyBytesMax: LIMITS.commandBytes,
      operation: {
        id: 'startReshard',
        summary: 'Multiply the number of shards, while everything runs',
        body: { content: { 'application/json': objectOf({ partitions: count }, { dry_run: flag }) } },
        answers: {
          200: { schema: ref('ReshardPlan'), description: 'A dry run has found the disks and the rights sufficient.' },
          202: { schema: ref('Reshard'), description: 'The reshard is under way.' },
        },
        problems: [400, 409, 413, 503],
      },
      answer: withBackend((backend, request) => startReshard(backend, valuesOf(request), request.actor)),
    },
    {
      method: 'DELETE',
      path: '/reshard',
      role: 'operate',
      operation: reading('stopReshard', 'Call the reshard off, before its cut-over', ref('Reshard'), [409, 503]),
      answer: withBackend(stopReshard),
    },
    { ...internalRoute('reshard', (backend) => Promise.resolve(ownSplitStatuses(backend))), isAlwaysAdmitted: true },
    internalRoute('disk', ownDiskUse),
  ],
  schemas: {
    Reshard: objectOf(VIEW),
    ReshardPlan: objectOf({
      ...VIEW,
      servers: listOf(objectOf({ url: text, needed_bytes: count, free_bytes: count })),
      changelog_bytes: described(
        'About how much the changelog grows until it is compacted, before replication.',
        count,
      ),
    }),
  },
}
