import { described, flag, listOf, objectOf, oneOf, text, time } from '../../../support/json-schema'
import { NEXT_CURSOR, PAGE_QUERY } from '../pages'
import { reading, ref, type Resource, withBackend } from '../route'
import { listRejected } from './rejected'

export const REJECTED: Resource = {
  routes: [
    {
      method: 'GET',
      path: '/rejected',
      role: 'read',
      takesSomeTypes: true,
      query: { job_id: text, code: text, from: described('Refused at or after this time.', text), ...PAGE_QUERY },
      operation: reading(
        'listRejected',
        'The commands that were refused in the last 7 days, newest first',
        objectOf({ rejected: listOf(ref('RejectedCommand')), cursor: NEXT_CURSOR }),
        [400, 503],
      ),
      hasLargeAnswer: true,
      answer: withBackend(listRejected),
    },
  ],
  schemas: {
    RejectedCommand: objectOf(
      { event_id: text, job_id: text, at: time, code: text, error: text },
      {
        field: text,
        command_id: text,
        sent_by: described('For a follow-up: the job that sent it.', text),
        type: described('That of the job, if it existed and the sender could use it.', text),
        actor: described('Who sent the command, if it came over HTTP.', text),
        allowed_types: described('The patterns, with commas between, if the sender may use only some types.', text),
        sender: described("The command's duewheel-sender header.", text),
        command: described('The command as it was sent. One in Avro is given as JSON.', text),
        command_encoding: described('Set if the command was not text.', oneOf(['base64'])),
        command_truncated: flag,
      },
    ),
  },
}
