import { type ApplyOptions, refuseUnsafePruning } from '../client/apply/apply'
import type { CurrentState } from '../client/apply/current-state'
import { type DesiredState, readDesiredState } from '../client/apply/desired-state'
import { documentOfState, type NamespaceState } from '../client/apply/library-state'
import { type Plan, planChanges, publicPlanOf } from '../client/apply/plan'
import { UNFINISHED_STATUSES } from '../model/events'
import type { JobView } from '../model/job-view'
import { viewOfTypeConfig } from '../model/live-config'
import type { MemorySettings } from './memory-settings'
import type { MemoryShard } from './memory-shard'

/** Plans as `duewheel apply` does. Nothing else can change the shard meanwhile, so one plan is enough. */
export async function applyInMemory(
  shard: MemoryShard,
  settings: MemorySettings,
  state: NamespaceState,
  options: ApplyOptions,
): Promise<Plan> {
  const { prune = false, runOverdue = false } = options
  const desired = readDesiredState(documentOfState(state), shard.now())
  if (prune) refuseUnsafePruning(desired, options)
  const planned = planChanges(desired, await currentState(shard, desired, prune), { now: shard.now(), runOverdue })
  const plan = publicPlanOf(planned)
  await options.onPlan?.(plan)
  if (options.dryRun) return plan

  for (const { kind, name, request, commands = [] } of planned.changes) {
    const values = { ...request?.body }
    const slash = name.indexOf('/')
    if (kind === 'calendar') await settings.putCalendar(name, values)
    if (kind === 'type') await settings.changeType(name, values)
    if (kind === 'key') await settings.changeKey(name.slice(0, slash), name.slice(slash + 1), values)
    if (kind === 'job') await shard.send(commands.map((value) => ({ key: name, value })))
  }
  return plan
}

async function currentState(shard: MemoryShard, desired: DesiredState, prunes: boolean): Promise<CurrentState> {
  const { types, keys, calendars } = shard.config
  const filter = { prefix: desired.prefix ?? '', type: null, statuses: UNFINISHED_STATUSES }
  const jobs = new Map<string, JobView>()
  for (const jobId of [...desired.jobs.keys(), ...(prunes ? await shard.findJobIds(filter) : [])]) {
    const job = await shard.read(jobId)
    if (job) jobs.set(jobId, job)
  }
  return {
    retentionMs: shard.retentionMs,
    types: new Map(Array.from(types, ([type, config]) => [type, viewOfTypeConfig(type, config)])),
    keys: new Map(Array.from(desired.types.keys(), (type) => [type, keys.settingsByKey(type)])),
    calendars: new Map(Array.from(calendars.byName, ([name, { view }]) => [name, view])),
    jobs,
    unlisted: [...jobs.values()].filter(({ job_id }) => !desired.jobs.has(job_id)),
  }
}
