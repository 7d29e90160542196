import { intervalMsOf } from '../../model/controls'
import { readInteger, readType, refuseUnknown } from '../../model/fields'
import { LIMITS } from '../../model/limits'
import type { TypeView } from '../../model/overview'
import { invalidField } from '../../model/rejection'
import { noCounts } from '../../model/stats'
import type { HttpAnswer } from '../../runtime/http-call'
import { quote } from '../../schedule/invalid-value'
import { ok, problemOf } from './answers'
import type { Backend } from './backend'
import { allStats, countsByType } from './stats'

function settingsOf({ controls }: Backend, type: string): Omit<TypeView, 'counts'> {
  const { isPaused, rate, concurrency } = controls.of(type)
  return { type, paused: isPaused, rate, concurrency }
}

/** Those that have jobs, a pause or a limit. */
export async function listTypes(backend: Backend): Promise<HttpAnswer> {
  const [parts] = await Promise.all([allStats(backend), backend.controls.catchUp()])
  if (!Array.isArray(parts)) return problemOf(parts)
  const byType = countsByType(parts)
  const controlled = [...backend.controls.types].filter(
    ([, { isPaused, rate, concurrency }]) => isPaused || (rate ?? concurrency),
  )
  const types = [...new Set([...byType.keys(), ...controlled.map(([type]) => type)])].sort()
  return ok({ types: types.map((type) => ({ ...settingsOf(backend, type), counts: byType.get(type) ?? noCounts() })) })
}

/** It needs no shard to answer, since it is wanted most in an incident. */
export async function changeType(backend: Backend, type: string, values: Record<string, unknown>): Promise<HttpAnswer> {
  refuseUnknown(values, ['paused', 'rate', 'concurrency'])
  const { paused, rate, concurrency } = values
  if (paused != null && typeof paused !== 'boolean') {
    throw invalidField('paused', `expected true or false, got ${quote(paused)}`)
  }
  if (rate != null) intervalMsOf(rate)
  if (concurrency != null) readInteger('concurrency', concurrency, 1, LIMITS.typeConcurrency)
  await backend.controls.changeType(readType(type), { ...values, paused: paused === null ? false : paused })
  return ok(settingsOf(backend, type))
}
