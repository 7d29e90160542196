import type { OverdueReason } from '../../../../model/overdue'

export interface Alerts {
  /** Of the runs that have had their `run.overdue`: all that have not ended, and the latest others. */
  announcedTimes: number[]
  /** The scheduled time of the earliest run that is overdue and has not ended, or else that of `missed`. */
  overdueSince: number | null
  /** A run that became overdue by ending. It would otherwise never show in a finding. */
  missed: { scheduledTime: number; reason: OverdueReason; at: number } | null
  lastSuccessAt: number | null
}
