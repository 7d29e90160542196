import { described, type JsonSchema, text, time } from '../../../support/json-schema'
import { readPackageJson } from '../../../support/package-files'
import { reading, ref, type Resource, withBackend } from '../route'
import { TIME_FIELDS } from './event-streams'

/** As on Kafka, but with times as ISO 8601 and with no token. */
function eventSchema(): JsonSchema {
  const { type, required, properties } = readPackageJson('schemas/status-event.schema.json') as JsonSchema
  const fields = Object.entries(properties as Record<string, JsonSchema>).flatMap(([name, schema]) =>
    name === 'token' ? [] : [[name, TIME_FIELDS.includes(name) ? time : schema] as const],
  )
  return described('A status event.', { type, required, properties: Object.fromEntries(fields) })
}

export const EVENTS: Resource = {
  routes: [
    {
      method: 'GET',
      path: '/events',
      role: 'read',
      takesSomeTypes: true,
      isLongLived: true,
      query: { job_id: text, type: text, from: { ...text, description: 'A time, or "start". The default is now.' } },
      operation: reading(
        'streamEvents',
        'Status events, as Server-Sent Events that Last-Event-ID resumes',
        ref('Event'),
        [400, 503],
        'text/event-stream',
      ),
      answer: withBackend(({ streams }, request) => streams.open(request.query, request, request.lastEventId)),
    },
  ],
  schemas: {
    Event: eventSchema(),
  },
}
