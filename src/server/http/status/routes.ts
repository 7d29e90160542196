import { FINDING_CODES } from '../../../model/overview'
import { count, described, flag, listOf, objectOf, oneOf, orNull, text, time } from '../../../support/json-schema'
import { reading, ref, type Resource, withBackend } from '../route'
import { answerStatus, listWorkers } from './status'

export const STATUS: Resource = {
  routes: [
    {
      method: 'GET',
      path: '/status',
      role: 'monitor',
      takesSomeTypes: true,
      query: { production: described('Also check what a production deployment should have.', flag) },
      operation: reading('getStatus', 'What is wrong, in plain words', ref('Status'), [400]),
      answer: answerStatus,
    },
    {
      method: 'GET',
      path: '/workers',
      role: 'monitor',
      takesSomeTypes: true,
      operation: reading(
        'listWorkers',
        "Each type's workers, and their lag",
        objectOf({ types: listOf(ref('Workers')) }),
        [503],
      ),
      answer: withBackend(listWorkers),
    },
  ],
  schemas: {
    Status: objectOf({
      ok: described('There is no finding of the severity error.', flag),
      namespace: text,
      findings: listOf(
        objectOf(
          {
            severity: { type: 'string', enum: ['error', 'warning'] },
            code: { ...text, examples: FINDING_CODES },
            message: text,
            advice: text,
          },
          { type: text },
        ),
      ),
    }),
    Workers: objectOf({
      type: text,
      workers: listOf(objectOf({ client_id: text, host: text, holds: orNull(flag), via: oneOf(['kafka', 'http']) })),
      has_had_workers: described('Whether it has a worker, or one has left offsets in its group.', flag),
      lag: described('In offsets.', count),
      waiting_since: described('When the oldest execution that no worker has taken was dispatched.', orNull(time)),
    }),
  },
}
