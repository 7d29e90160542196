import { changesOf } from '../../../model/audit'
import type { NamedCalendarView } from '../../../model/calendar'
import { calendarNotFound, refuseZonelessJobs } from '../../../model/calendars'
import { readCalendarRequest } from '../../../model/settings-requests'
import { sumByKey } from '../../../model/stats'
import type { HttpAnswer } from '../../../support/http-call'
import { json, ok, type Problem, problemOf } from '../answers'
import type { Backend } from '../backend'
import { allStats } from '../stats/stats'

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
  if (config.calendars.comesToNeedJobZone(name, view)) {
    const counts = await countJobs(backend)
    if (!(counts instanceof Map)) return problemOf(counts)
    refuseZonelessJobs(name, counts.get(name)?.zonelessJobs ?? 0)
  }
  const current = config.calendars.byName.get(name)?.view
  const changes = changesOf(current, view)
  if (!current || Object.keys(changes).length > 0) {
    await backend.audit.record({ actor, action: 'calendar.save', subject: name, changes })
    await config.changeCalendar(name, view)
  }
  return json(current ? 200 : 201, JSON.stringify({ name, ...view }))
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
