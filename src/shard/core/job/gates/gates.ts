import type { Context } from '../context'
import type { Job, Run, RunEnding } from '../job'
import { calendarGate } from './calendar'
import { callbackGate } from './callback'
import { debounceGate } from './debounce'
import { dependencyGate } from './dependencies'
import { expiryGate } from './expiry'
import { type Gate, isEnding, type Verdict } from './gate'
import { misfireGate } from './misfire'
import { overlapGate } from './overlap'
import { pauseGate } from './pause'

/** All that can hold a run back. The first gate that has a verdict decides, so a paused run can still expire. */
export const GATES: Gate[] = [
  misfireGate,
  expiryGate,
  pauseGate,
  dependencyGate,
  debounceGate,
  overlapGate,
  callbackGate,
  calendarGate,
]

export function judge(job: Job, run: Run, context: Context): Verdict {
  for (const gate of GATES) {
    const verdict = gate.judge(job, run, context)
    if (verdict) return verdict
  }
  return null
}

/** How the run would end if no gate held it. */
export function findEnding(job: Job, run: Run, context: Context): RunEnding | undefined {
  return GATES.map((gate) => gate.judge(job, run, context)).find(isEnding)
}
