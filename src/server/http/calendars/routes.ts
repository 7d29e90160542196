import { CALENDAR_VIEW_KIND, TEXT_OR_LIST } from '../../../model/calendar'
import { LIMITS } from '../../../model/limits'
import { count, described, listOf, objectOf, orNull, text } from '../../../support/json-schema'
import { reading, ref, type Resource, valuesOf, withBackend } from '../route'
import { createCalendar, deleteCalendar, editCalendar, listCalendars, saveCalendar, showCalendar } from './calendars'

export const CALENDARS: Resource = {
  routes: [
    {
      method: 'GET',
      path: '/calendars',
      role: 'read',
      takesSomeTypes: true,
      operation: reading(
        'listCalendars',
        'The named calendars',
        objectOf({ calendars: listOf(ref('Calendar')) }),
        [503],
      ),
      hasLargeAnswer: true,
      answer: withBackend(listCalendars),
    },
    {
      method: 'GET',
      path: '/calendars/{name}',
      role: 'read',
      takesSomeTypes: true,
      operation: reading('getCalendar', 'One calendar', ref('Calendar'), [404, 503]),
      answer: withBackend((backend, { name }) => showCalendar(backend, name)),
    },
    {
      method: 'POST',
      path: '/calendars/{name}',
      role: 'operate',
      bodyBytesMax: LIMITS.commandBytes,
      operation: {
        id: 'createCalendar',
        summary: 'Create a calendar, unless a different one has that name',
        body: { content: { 'application/json': CALENDAR_VIEW_KIND.schema } },
        answers: {
          200: { schema: ref('Calendar'), description: 'The same calendar was there already.' },
          201: { schema: ref('Calendar'), description: 'The new calendar.' },
        },
        problems: [400, 409, 413, 503],
      },
      answer: withBackend((backend, request) => createCalendar(backend, request.name, valuesOf(request), request)),
    },
    {
      method: 'PUT',
      path: '/calendars/{name}',
      role: 'operate',
      bodyBytesMax: LIMITS.commandBytes,
      operation: {
        id: 'saveCalendar',
        summary: 'Create or replace a calendar, for every job that names it',
        body: { content: { 'application/json': CALENDAR_VIEW_KIND.schema } },
        answers: {
          200: { schema: ref('Calendar'), description: 'The calendar.' },
          201: { schema: ref('Calendar'), description: 'The new calendar.' },
        },
        problems: [400, 409, 413, 503],
      },
      answer: withBackend((backend, request) => saveCalendar(backend, request.name, valuesOf(request), request.actor)),
    },
    {
      method: 'PATCH',
      path: '/calendars/{name}',
      role: 'operate',
      bodyBytesMax: LIMITS.commandBytes,
      operation: {
        ...reading(
          'changeCalendar',
          'Change only what is given, so that changes which are made at once all count',
          ref('Calendar'),
          [400, 404, 413, 503],
        ),
        body: { content: { 'application/json': ref('CalendarChanges') } },
      },
      answer: withBackend((backend, request) => editCalendar(backend, request.name, valuesOf(request), request.actor)),
    },
    {
      method: 'DELETE',
      path: '/calendars/{name}',
      role: 'operate',
      operation: reading(
        'deleteCalendar',
        'Delete a calendar that no unfinished job names',
        objectOf({ name: text }),
        [404, 409, 503],
      ),
      answer: withBackend((backend, { name, actor }) => deleteCalendar(backend, name, actor)),
    },
  ],
  schemas: {
    Calendar: objectOf(
      { name: text, ...(CALENDAR_VIEW_KIND.shownSchema.properties as object) },
      { jobs: described('The unfinished jobs that name it. Null while a shard has no owner.', orNull(count)) },
    ),
    CalendarChanges: objectOf(
      {},
      {
        ...(CALENDAR_VIEW_KIND.schema.properties as object),
        add_except: described('Dates and ranges to close, besides those that it has.', TEXT_OR_LIST),
        remove_except: described('Dates and ranges to open again. They can be part of a longer range.', TEXT_OR_LIST),
      },
    ),
  },
}
