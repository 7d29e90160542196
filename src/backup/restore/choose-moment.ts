import type { EntrySource } from '../entries'
import { DamagedBackup } from '../errors'
import { type Chain, entriesOf, isUsable, listChains, type UsableChain } from '../files/directory'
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
const GAP_MS = 60_000

const textOf = (time: number): string => new Date(time).toISOString()

/** The latest moment up to a time. It checks the files that this moment needs, and throws if one is damaged. */
export async function chooseMoment(directory: string, time = Infinity): Promise<ChosenMoment> {
  const chains = await chainsIn(directory)
  const chain = chains.find((chain) => (isUsable(chain) ? chain.manifest.base.at <= time : isDamaged(chain)))
  if (chain && !isUsable(chain)) throw chain.manifest as DamagedBackup
  if (!chain) {
    const earliest = chains.findLast(isUsable)?.manifest.base.at
    if (earliest === undefined) throw new Error(`the backup in ${directory} was cut off before its first whole moment`)
    throw new Error(`the backup has no moment before ${textOf(time)}: its first is ${textOf(earliest)}`)
  }
  const entries = entriesOf(chain)
  const plan = await planRestore(entries, time)
  if (!plan) throw lostBase(chain)
  return { namespace: chain.manifest.namespace, plan, entries }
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
    throw error.code === 'ENOENT' ? new Error(`there is no directory ${directory}`) : error
  })
  if (chains.length === 0) throw new Error(`${directory} has no backup: give the directory that has the base-… folders`)
  return chains
}

function isDamaged({ manifest }: Chain): boolean {
  return manifest instanceof DamagedBackup
}

/** The manifest says that the base was whole once. */
function lostBase({ folder, manifest }: UsableChain): DamagedBackup {
  return new DamagedBackup(`${filePathOf(folder, manifest.fileBytes.length)} ends before the backup's first moment`)
}
