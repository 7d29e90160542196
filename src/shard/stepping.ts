import { DAY_MS } from '../schedule/duration'
import type { RowWrite, Store } from '../store/store'
import type { Core } from './core/core'
import type { Instant } from './core/state'
import type { Settings } from './core/step'
import type { Effects, Input, Task } from './core/tasks'
import type { Timetable } from './core/timetable'
import type { Forecast } from './forecast'
import { CHORE_LAYOUT, DUE_LAYOUT, readJobs, readNeeds, readPage, rowsOf, type TimetableLayout } from './tables'

// The core's steps, with the reads that they call for. What becomes of their effects is up to the caller.

const FAILED_RETENTION_MS = 30 * DAY_MS
const PAGES_PER_STEP_MAX = 16

export function coreSettings(idPrefix: string, retentionMs: number): Settings {
  return { idPrefix, retentionMs, failedRetentionMs: Math.max(retentionMs, FAILED_RETENTION_MS) }
}

export async function readWantedPages(core: Core, store: Store): Promise<void> {
  const read = async <Row>(
    timetable: Timetable<Row>,
    layout: TimetableLayout<Row>,
    isOpen: (name: string) => boolean,
  ): Promise<void> => {
    for (let count = 0, request; count < PAGES_PER_STEP_MAX && (request = timetable.wantedPage(isOpen)); count++) {
      timetable.load(request, await readPage(store, layout, request))
    }
  }
  await read(core.due, DUE_LAYOUT, core.canDispatch)
  await read(core.chores, CHORE_LAYOUT, () => true)
}

/** Inputs that are deferred must be offered again, in order. */
export async function decideStep(
  core: Core,
  store: Store,
  forecast: Forecast,
  instant: Instant,
  inputs: readonly Input[],
): Promise<{ effects: Effects; rows: RowWrite[]; deferred: Set<Task> }> {
  const open = core.begin(instant, inputs)
  await readJobs(store, new Set(open.tasks.map(({ jobId }) => jobId)), open.step.ledger)
  const { needs, deferred } = core.select(open)
  await readNeeds(store, needs, open.step.ledger)
  const effects = core.finish(open)
  const rows = rowsOf(effects.changes)
  for (const page of await forecast.rowsFor(effects.changes.forecast)) rows.push(page)
  return { effects, rows, deferred }
}
