import { PAUSE_SCOPES, type PauseScope } from './pause-scope'

/** The codes of `run.overdue`, each with words that follow "it". */
export const OVERDUE_REASONS = {
  running: 'is still running',
  worker: 'waits for a worker',
  retry: 'waits for its next attempt',
  turn: 'waits for its key, or for its turn',
  paused: 'is paused',
  calendar: 'waits for its calendar',
  callback: 'waits for a callback',
  dependencies: 'waits for other jobs',
  overlap: 'waits for an earlier run of its job',
  late: 'has succeeded late',
  failed: 'has failed',
  skipped: 'was skipped',
  dependency_failed: 'was cancelled, since a job that it waits for has failed',
}
export type OverdueReason = keyof typeof OVERDUE_REASONS

/** Words that follow "it". The reason `paused` is also that of a job which only a wider pause holds back. */
export function overdueText(reason: OverdueReason, pause: PauseScope | null): string {
  return reason === 'paused' && pause !== null ? `waits, since ${PAUSE_SCOPES[pause]}` : OVERDUE_REASONS[reason]
}
