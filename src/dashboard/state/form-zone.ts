import { givenTimezoneOf } from '../../model/job-zone'
import { isKnownZone } from '../../model/time/zone'

interface TypedSchedule {
  /** The name of the field that says when the job runs. */
  kind: string
  cron?: string
  rrule?: string
  /** The job's `start_zone`. */
  startZone?: string | null
}

/** The zone of a schedule form whose Time zone is empty, and a sentence that says so. Times are shown in `shownZone`. */
export function impliedZoneOf(schedule: TypedSchedule, shownZone: string): { zone: string; text: string } {
  const { kind, startZone } = schedule
  if (kind === 'delay') return { zone: shownZone, text: 'A delay needs one only for its calendar.' }
  if (kind === 'run_at') {
    const zone = startZone ?? shownZone
    return { zone, text: `While it is empty, Time is in ${zone}${startZone ? '' : ', and the job has no zone'}.` }
  }
  // A cron expression does not count in the zone of its start.
  const zone = zoneWrittenIn(schedule) ?? (kind === 'cron' ? null : startZone) ?? 'UTC'
  return { zone, text: `While it is empty, the schedule, From and Until are in ${zone}.` }
}

function zoneWrittenIn({ cron, rrule }: TypedSchedule): string | null {
  try {
    const zone = givenTimezoneOf({ timezone: null, cron: cron ?? null, rrule: rrule ?? null })
    return zone !== null && isKnownZone(zone) ? zone : null
  } catch {
    // The rule is half typed, and the preview says what is wrong with it.
    return null
  }
}
