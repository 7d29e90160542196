import type { EntrySource } from '../entries'
import { DamagedBackup } from '../errors'
import {
  begunAt,
  type Chain,
  entriesOf,
  isUsable,
  lastMomentAt,
  listChains,
  type UsableChain,
} from '../files/directory'
import { filePathOf } from '../files/manifest'
import { type Plan, planRestore } from './plan'

export interface ChosenMoment {
  /** The name that the namespace had. */
  namespace: string
  plan: Plan
  entries: EntrySource
}

/** The moments of one chain. They are about a second apart, except where the backup was not running. */
export interface Span {
  from: number
  to: number
  count: number
}

/** Two moments that are further apart than this are in different spans. */
const GAP_MS = 10_000

const textOf = (time: number): string => new Date(time).toISOString()

/**
 * The latest moment up to a time. It checks the files that this moment needs, and throws if one is damaged. The newest
 * chain need not have it: a followed backup goes on in its own chain after a single backup has added one.
 */
export async function chooseMoment(directory: string, time = Infinity): Promise<ChosenMoment> {
  const chains = await chainsIn(directory)
  let best: (ChosenMoment & { chain: UsableChain }) | null = null
  let damage: DamagedBackup | null = null
  for (const chain of chains) {
    if (isUsable(chain) ? chain.manifest.base.at > time : !isDamaged(chain) || begunAt(chain) > time) continue
    const bestAt: number = best?.plan.moment.at ?? -Infinity
    if (best && (bestAt === time || !isUsable(chain) || (await lastMomentAt(chain)) <= bestAt)) continue
    try {
      const found = await chooseIn(chain, time)
      if (found.plan.moment.at > bestAt) best = found
    } catch (error) {
      if (!(error instanceof DamagedBackup)) throw error
      damage ??= error
    }
  }
  if (best && (!damage || (await lastMomentAt(best.chain)) >= time)) return best
  if (damage && (!best || damage.message.includes('--at'))) throw damage
  if (damage) {
    throw new DamagedBackup(`${damage.message}; another base is whole, up to --at ${textOf(best!.plan.moment.at)}`)
  }
  const earliest = chains.findLast(isUsable)?.manifest.base.at
  if (earliest !== undefined) {
    throw new Error(`the backup has no moment before ${textOf(time)}: its first is ${textOf(earliest)}`)
  }
  throw (
    (chains.find(isDamaged)?.manifest as DamagedBackup) ??
    new Error(`the backup in ${directory} was cut off before its first whole moment`)
  )
}

async function chooseIn(chain: Chain, time: number): Promise<ChosenMoment & { chain: UsableChain }> {
  if (!isUsable(chain)) throw chain.manifest as DamagedBackup
  const entries = entriesOf(chain)
  const plan = await planRestore(entries, time)
  if (!plan) throw lostBase(chain)
  return { namespace: chain.manifest.namespace, plan, entries, chain }
}

/** Reads every file. The spans come oldest first, and stop at any damage. */
export async function checkBackup(directory: string): Promise<{ spans: Span[]; damage: DamagedBackup[] }> {
  const times: number[] = []
  const damage: DamagedBackup[] = []
  for (const chain of (await chainsIn(directory)).reverse()) {
    try {
      if (isDamaged(chain)) throw chain.manifest as DamagedBackup
      if (!isUsable(chain)) continue
      const countBefore = times.length
      for await (const entry of entriesOf(chain)(['moment'])) if (entry.kind === 'moment') times.push(entry.at)
      if (times.length === countBefore) throw lostBase(chain)
    } catch (error) {
      if (!(error instanceof DamagedBackup)) throw error
      damage.push(error)
    }
  }
  const spans: Span[] = []
  for (const at of times.sort((left, right) => left - right)) {
    const last = spans.at(-1)
    if (last && at - last.to <= GAP_MS) Object.assign(last, { to: at, count: last.count + 1 })
    else spans.push({ from: at, to: at, count: 1 })
  }
  return { spans, damage }
}

async function chainsIn(directory: string): Promise<Chain[]> {
  const chains = await listChains(directory).catch((error: NodeJS.ErrnoException) => {
    throw ['ENOENT', 'ENOTDIR'].includes(error.code!) ? new Error(`there is no directory ${directory}`) : error
  })
  if (chains.length === 0) {
    throw new Error(`${directory} has no base-… folder: give the directory that has those, and not one of them`)
  }
  return chains
}

function isDamaged({ manifest }: Chain): boolean {
  return manifest instanceof DamagedBackup
}

/** The manifest says that the base was whole once. */
function lostBase({ folder, manifest }: UsableChain): DamagedBackup {
  return new DamagedBackup(`${filePathOf(folder, manifest.fileBytes.length)} ends before the backup's first moment`)
}
