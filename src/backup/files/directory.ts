// A backup's directory has a folder for each chain, which is named for the time at which its base was begun.
import { readdir, rename, rm, stat } from 'node:fs/promises'
import { join } from 'node:path'
import { decodeEntry, type EntrySource } from '../entries'
import { DamagedBackup } from '../errors'
import { readFrames } from './frames'
import { filePathOf, type Manifest, readManifest } from './manifest'

const CHAIN_NAME = /^base-\d{8}T\d{9}Z$/
/** A chain has such a name while it is being made or removed. */
const HIDDEN_CHAIN_NAME = /^\.base-\d{8}T\d{9}Z$/

export interface Chain {
  name: string
  folder: string
  manifest: Manifest | DamagedBackup
}

/** One whose base is whole. */
export type UsableChain = Chain & { manifest: Manifest & { base: object } }

export function isUsable(chain: Chain): chain is UsableChain {
  return !(chain.manifest instanceof DamagedBackup) && chain.manifest.base !== null
}

export function newChainFolder(directory: string, now: number): string {
  return join(directory, `base-${new Date(now).toISOString().replace(/[-:.]/g, '')}`)
}

/** All of a chain's moments are later than this, which is known even if its manifest is damaged. */
export function begunAt({ name }: Chain): number {
  return Date.parse(name.replace(/^base-(\d{4})(..)(..)T(..)(..)(..)(...)Z$/, '$1-$2-$3T$4:$5:$6.$7Z'))
}

/** Newest first. */
export async function listChains(directory: string): Promise<Chain[]> {
  const names = (await readdir(directory)).filter((name) => CHAIN_NAME.test(name))
  const chainOf = async (name: string): Promise<Chain> => {
    const folder = join(directory, name)
    const manifest = await readManifest(folder).catch((error: unknown) => {
      if (error instanceof DamagedBackup) return error
      throw error
    })
    return { name, folder, manifest }
  }
  return Promise.all(names.sort().reverse().map(chainOf))
}

/** Every entry's checksum is checked, whether or not it is wanted. */
export function entriesOf({ folder, manifest }: UsableChain): EntrySource {
  return async function* (kinds) {
    for (let index = 0; index <= manifest.fileBytes.length; index++) {
      for await (const frame of readFrames(folder, manifest, index)) {
        const entry = decodeEntry(frame.entry, kinds)
        if (entry) yield entry
      }
    }
  }
}

/** It reads from the end, and goes as far as it can in a file that is damaged. */
export async function lastMomentAt({ folder, manifest }: UsableChain): Promise<number> {
  let at = -Infinity
  for (let index = manifest.fileBytes.length; index >= 0 && at === -Infinity; index--) {
    try {
      for await (const frame of readFrames(folder, manifest, index)) {
        const entry = decodeEntry(frame.entry, ['moment'])
        if (entry?.kind === 'moment') at = entry.at
      }
    } catch (error) {
      if (!(error instanceof DamagedBackup)) throw error
    }
  }
  return at
}

export async function bytesOfChain({ folder, manifest: { fileBytes } }: UsableChain): Promise<number> {
  const last = await stat(filePathOf(folder, fileBytes.length)).catch(() => ({ size: 0 }))
  return fileBytes.reduce((sum, bytes) => sum + bytes, last.size)
}

/**
 * Keeps the newest chain that reaches back to that time, and all later ones. It also keeps any older chain that goes on
 * past that time, as a followed one does beside a single backup. Returns what it has kept.
 */
export async function removeChainsBefore(directory: string, time: number): Promise<Chain[]> {
  const chains = await listChains(directory)
  const oldest = chains.findIndex((chain) => isUsable(chain) && chain.manifest.base.at <= time)
  for (const chain of oldest < 0 ? [] : chains.splice(oldest + 1)) {
    if (isUsable(chain) && (await lastMomentAt(chain)) > time) chains.push(chain)
    else await removeChain(directory, chain)
  }
  return chains
}

/** Removes the bases that were cut off, and what is left of any chain that was being removed. */
export async function removeUnfinishedChains(directory: string): Promise<void> {
  for (const name of await readdir(directory)) {
    if (HIDDEN_CHAIN_NAME.test(name)) await rm(join(directory, name), { recursive: true })
  }
  for (const chain of await listChains(directory)) {
    if (!(chain.manifest instanceof DamagedBackup) && !chain.manifest.base) await removeChain(directory, chain)
  }
}

/** Half of a chain would look like a damaged one, so it is hidden first. */
async function removeChain(directory: string, { name, folder }: Chain): Promise<void> {
  const hidden = join(directory, `.${name}`)
  await rename(folder, hidden)
  await rm(hidden, { recursive: true })
}
