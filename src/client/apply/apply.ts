// Makes a namespace match a desired state.
//
// Each command names the version of the job that the plan was made from. So if two deploys apply at once, neither
// overwrites or prunes what it has not seen: the later command is refused, and its deploy plans again.
import { setTimeout as sleep } from 'node:timers/promises'
import type { BatchResult } from '../../model/batch'
import { tieCommands } from '../../model/call-ties'
import { invalidField, Rejection, type RejectionCode } from '../../model/rejection'
import { quote } from '../../support/invalid-value'
import { shortRandomId } from '../../support/random-id'
import { callJson, type Servers } from '../servers'
import { readCurrentState } from './current-state'
import { type DesiredState, Problems, readDesiredState, type StateDocument } from './desired-state'
import { type Plan, planChanges, type PlannedChange, publicPlanOf } from './plan'

const ROUNDS_MAX = 8
const ROUND_PAUSE_MS = 250
const BATCH = { commands: 2000, length: 2 * 1024 * 1024 }
const BATCH_TIMEOUT_MS = 30_000
/** A TestScheduler passes its own. */
const REAL_TIME = { now: (): number => Date.now(), sleep: (ms: number): Promise<void> => sleep(ms) }

/** How `apply` goes about it. */
export interface ApplyOptions {
  /** Cancel the unfinished jobs under the `prefix` that are not listed. */
  prune?: boolean
  /** Prune even if no job is listed, which cancels all under the prefix. */
  allowEmpty?: boolean
  /** Also create one-off jobs whose time is so long past that they may have run and been forgotten. */
  runOverdue?: boolean
  /** Only make the plan. */
  dryRun?: boolean
  /** Called before anything is changed. */
  onPlan?: (plan: Plan) => void | Promise<void>
}

interface JobCommand {
  text: string
  change: PlannedChange
}

/** Resolves to the first plan. It changes nothing if any entry is bad, and is safe to repeat after any failure. */
export async function applyState(
  servers: Servers,
  document: StateDocument,
  options: ApplyOptions,
  time = REAL_TIME,
): Promise<Plan> {
  const { prune = false, runOverdue = false } = options
  const desired = readDesiredState(document, time.now())
  if (prune) refuseUnsafePruning(desired, options)
  const makePlan = async (): Promise<ReturnType<typeof planChanges>> =>
    planChanges(desired, await readCurrentState(servers, desired, prune), { now: time.now(), runOverdue })
  const first = await makePlan()
  let { changes } = first
  await refuseWhatServersWould(servers, changes)
  const plan = publicPlanOf(first)
  await options.onPlan?.(plan)
  if (options.dryRun) return plan
  for (let round = 1; ; round++) {
    const failure = await carryOut(servers, changes)
    if (failure === null) return plan
    if (round === ROUNDS_MAX) throw new Error(`${failure}. Other changes were made, and it is safe to apply again`)
    await time.sleep(round * ROUND_PAUSE_MS * Math.random())
    changes = (await makePlan()).changes
  }
}

function refuseUnsafePruning({ prefix, jobs }: DesiredState, { allowEmpty }: ApplyOptions): void {
  if (!prefix) throw invalidField('prefix', 'is required to prune, so that only the jobs under it can be cancelled')
  if (jobs.size > 0 || allowEmpty) return
  throw invalidField(
    'jobs',
    `is empty, so pruning would cancel all under ${quote(prefix)}: if you mean that, add --allow-empty`,
  )
}

/** Only a server knows which targets are allowed, and which types have topics. */
async function refuseWhatServersWould(servers: Servers, changes: readonly PlannedChange[]): Promise<void> {
  const problems = new Problems()
  for (const [{ change }, { outcome, code, detail = '', field }] of await sendAll(
    servers,
    '/batch?dry_run=true',
    changes,
  )) {
    if (outcome !== 'rejected') continue
    problems.check({ placeOf: change.placeOf! }, () => {
      throw new Rejection(code as RejectionCode, detail, field)
    })
  }
  problems.throwIfAny()
}

/** Returns why the first command that was not applied failed, or null. Nothing is pruned unless all else was applied. */
async function carryOut(servers: Servers, changes: readonly PlannedChange[]): Promise<string | null> {
  for (const { method, path, body } of changes.flatMap(({ request }) => request ?? [])) {
    await callJson(servers, method, path, body)
  }
  for (const isPruning of [false, true]) {
    const part = changes.filter(({ action }) => (action === 'cancel') === isPruning)
    for (const [{ change }, { outcome, detail }] of await sendAll(servers, '/batch', part)) {
      if (outcome === 'created' || outcome === 'changed' || outcome === 'unchanged') continue
      return `${change.placeOf?.() ?? quote(change.name)}: ${detail ?? 'no server has applied its command yet'}`
    }
  }
  return null
}

async function sendAll(
  servers: Servers,
  path: string,
  changes: readonly PlannedChange[],
): Promise<Map<JobCommand, BatchResult>> {
  const outcomes = new Map<JobCommand, BatchResult>()
  for (const batch of batchesOf(changes)) {
    const body = `[${batch.map(({ text }) => text).join()}]`
    const { results } = JSON.parse(await servers.call({ method: 'POST', path, body }, BATCH_TIMEOUT_MS)) as {
      results: BatchResult[]
    }
    batch.forEach((command, index) => outcomes.set(command, results[index]!))
  }
  return outcomes
}

/** A job's upsert and its pause stay in one batch, so that the job does not run between them. */
function* batchesOf(changes: readonly PlannedChange[]): Generator<JobCommand[]> {
  const commands = changes.flatMap((change) =>
    (change.commands ?? []).map((text, index) => ({
      change,
      text,
      jobId: change.name,
      links: index === 0 ? change.definition : null,
    })),
  )
  const texts = tieCommands(commands, shortRandomId)
  let [batch, length] = [[] as JobCommand[], 0]
  for (const [index, { change }] of commands.entries()) {
    batch.push({ text: texts[index]!, change })
    length += texts[index]!.length
    if (commands[index + 1]?.change === change || (batch.length < BATCH.commands && length < BATCH.length)) continue
    yield batch
    ;[batch, length] = [[], 0]
  }
  if (batch.length > 0) yield batch
}
