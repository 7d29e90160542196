// Which of a type's keys to list.
import { readChoice, readId } from './field-readers'
import type { KeySettings } from './key-settings'
import { LIMITS } from './limits'

/** A `blocked` key is held by a failed run. A `limited` one has a rate, a concurrency or a weight of its own. */
export const KEY_STATES = ['paused', 'blocked', 'limited'] as const

export interface KeyFilter {
  /** Of the key. Empty for all. */
  prefix: string
  state: (typeof KEY_STATES)[number] | null
}

export function readKeyFilter({ prefix, state }: Record<string, unknown>): KeyFilter {
  return {
    prefix: prefix ? readId('prefix', prefix, LIMITS.keyBytes) : '',
    state: state === undefined ? null : readChoice('state', state, KEY_STATES),
  }
}

/** All that can be told without the key's shard, which alone knows whether the key is blocked. */
export function mayFitKeyFilter({ prefix, state }: KeyFilter, key: string, settings: KeySettings): boolean {
  if (!key.startsWith(prefix)) return false
  if (state === 'limited') return (settings.rate ?? settings.concurrency) !== null || settings.weight !== 1
  return state !== 'paused' || settings.paused
}
