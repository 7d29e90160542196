import { type CalendarView, type NamedCalendarView, readCalendarName } from '../../../model/calendar'
import { calendarNotFound, refuseZonelessJobs } from '../../../model/calendars'
import { readCalendarEditRequest, readCalendarRequest } from '../../../model/settings-requests'
import { sumByKey } from '../../../model/stats'
import type { HttpAnswer } from '../../../support/http-call'
import { changesOf } from '../../setting-changes'
import { json, ok, type Problem, problemOf } from '../answers'
import type { Backend } from '../backend'
import { forwardToOneServer } from '../peers'
import type { Sender } from '../sender'
import { allStats } from '../stats/stats'

/** Calendars are created one after another. */
let lastCreation: Promise<unknown> = Promise.resolve()

/** How many unfinished jobs name each calendar. */
async function countJobs(backend: Backend): Promise<Map<string, { jobs: number; zonelessJobs: number }> | Problem> {
  const [parts] = await Promise.all([allStats(backend), backend.config.catchUp()])
  if (!Array.isArray(parts)) return parts
  return sumByKey(
    parts.flatMap(({ calendarCounts }) => calendarCounts.map(({ name, ...counts }) => [name, counts] as const)),
  )
}

/** Calendars can be read and edited while a shard has no owner. Only their counts are unknown then. */
async function allCalendars(backend: Backend): Promise<NamedCalendarView[]> {
  const counts = await countJobs(backend)
  return Array.from(backend.config.calendars.byName, ([name, { view }]) => ({
    name,
    ...view,
    jobs: counts instanceof Map ? (counts.get(name)?.jobs ?? 0) : null,
  })).sort((left, right) => (left.name < right.name ? -1 : 1))
}

export async function listCalendars(backend: Backend): Promise<HttpAnswer> {
  return ok({ calendars: await allCalendars(backend) })
}

export async function showCalendar(backend: Backend, name: string): Promise<HttpAnswer> {
  const found = (await allCalendars(backend)).find((calendar) => calendar.name === name)
  if (!found) throw calendarNotFound(name)
  return ok(found)
}

export async function saveCalendar(
  backend: Backend,
  name: string,
  values: Record<string, unknown>,
  actor: string,
): Promise<HttpAnswer> {
  const { config } = backend
  await config.catchUp()
  const view = readCalendarRequest(config, name, values, Date.now())
  const isNew = !config.calendars.byName.has(name)
  const problem = await checkAndStore(backend, name, view, actor, () => config.changeCalendar(name, view))
  return problem ? problemOf(problem) : json(isNew ? 201 : 200, JSON.stringify({ name, ...view }))
}

/** Of two callers that create one name at once, one gets a conflict. */
export async function createCalendar(
  backend: Backend,
  name: string,
  values: Record<string, unknown>,
  sender: Sender,
): Promise<HttpAnswer> {
  const passedOn = await forwardToOneServer(backend, sender, `/calendars/${readCalendarName(name)}`, values)
  if (passedOn) return passedOn
  const answer = lastCreation.then(() => createIfNew(backend, name, values, sender.actor))
  lastCreation = answer.catch(() => undefined)
  return answer
}

async function createIfNew(
  { config, audit }: Backend,
  name: string,
  values: Record<string, unknown>,
  actor: string,
): Promise<HttpAnswer> {
  await config.catchUp()
  const view = readCalendarRequest(config, name, values, Date.now())
  while (!config.calendars.byName.has(name)) {
    await audit.record({ actor, action: 'calendar.save', subject: name, changes: changesOf(undefined, view) })
    if (await config.createCalendar(name, view)) return json(201, JSON.stringify({ name, ...view }))
  }
  config.calendars.refuseIfTaken(name, view)
  return ok({ name, ...view })
}

/** Answers with the calendar as it then is, which can have another caller's edit too. */
export async function editCalendar(
  backend: Backend,
  name: string,
  values: Record<string, unknown>,
  actor: string,
): Promise<HttpAnswer> {
  const { config } = backend
  await config.catchUp()
  const { edit, view } = readCalendarEditRequest(config, name, values, Date.now())
  const problem = await checkAndStore(backend, name, view, actor, () => config.editCalendar(name, edit))
  if (problem) return problemOf(problem)
  const stored = config.calendars.byName.get(name)
  if (!stored) throw calendarNotFound(name)
  return ok({ name, ...stored.view })
}

/** Calls `store`, unless the calendar is `view` already, or its jobs could not use that. */
async function checkAndStore(
  backend: Backend,
  name: string,
  view: CalendarView,
  actor: string,
  store: () => Promise<void>,
): Promise<Problem | null> {
  const { calendars } = backend.config
  const changes = changesOf(calendars.byName.get(name)?.view, view)
  if (Object.keys(changes).length === 0) return null
  if (calendars.comesToNeedJobZone(name, view)) {
    const counts = await countJobs(backend)
    if (!(counts instanceof Map)) return counts
    refuseZonelessJobs(name, counts.get(name)?.zonelessJobs ?? 0)
  }
  await backend.audit.record({ actor, action: 'calendar.save', subject: name, changes })
  await store()
  return null
}

/** A job that is scheduled at the same moment can still name it. Its runs then wait, and `status` says why. */
export async function deleteCalendar(backend: Backend, name: string, actor: string): Promise<HttpAnswer> {
  const counts = await countJobs(backend)
  if (!(counts instanceof Map)) return problemOf(counts)
  backend.config.calendars.refuseDeletion(name, counts.get(name)?.jobs ?? 0)
  const details = { ...backend.config.calendars.byName.get(name)?.view }
  await backend.audit.record({ actor, action: 'calendar.delete', subject: name, details })
  await backend.config.changeCalendar(name, null)
  return ok({ name })
}
