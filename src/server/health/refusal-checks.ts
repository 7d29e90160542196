// Commands and follow-ups that the servers have refused.
import type { Finding } from '../../model/overview'
import { sumByKey } from '../../model/stats'
import { counted } from '../../support/plural'
import { type Facts, largestFirst, vitalsOf } from './facts'

/** A reason can quote a payload, so only codes are named. */
export function* rejectedCommands({ refusals }: Facts): Generator<Finding> {
  if (refusals instanceof Error || refusals.items.length === 0) return
  const { items: rejected, positions } = refusals
  const byCode = [...sumByKey(rejected.map(({ code }) => [code, { count: 1 }] as const))]
  const codes = byCode.map(([code, { count }]) => (byCode.length > 1 ? `${count} as ${code}` : `as ${code}`))
  const count = `${positions ? 'At least ' : ''}${counted(rejected.length, 'command')}`
  yield {
    severity: 'warning',
    code: 'rejected_commands',
    message: `${count} ${rejected.length === 1 ? 'was' : 'were'} refused in the last hour, ${codes.join(', ')}. The latest was for the job ${JSON.stringify(rejected[0]!.job_id)}.`,
    advice: '"duewheel rejected" lists them, with the reasons. Correct each command, and send it again.',
  }
}

export function* forbiddenFollowUps(facts: Facts): Generator<Finding> {
  const byType = sumByKey(vitalsOf(facts).flatMap((vitals) => vitals?.forbiddenFollowUps ?? []))
  for (const [type, { runs }] of largestFirst(byType, ({ runs }) => runs)) {
    if (facts.serverSettings.allowFollowUps.allows(type)) continue
    yield {
      severity: 'error',
      code: 'forbidden_follow_up',
      type,
      message: `${counted(runs, 'run')} of the type ${type} failed as forbidden_follow_up: the handler returns follow-ups, and --allow-follow-ups does not name the type.`,
      advice: `Restart a server with ${type} in its --allow-follow-ups, and run "duewheel dead --type ${type} --error forbidden_follow_up --retry". That runs their handlers again.`,
    }
  }
}
