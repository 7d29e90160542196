/** The pauses that hold a job back although it is not paused itself. */
export const PAUSE_SCOPES = { type: 'its type is paused', namespace: 'the namespace is paused' }
export type PauseScope = keyof typeof PAUSE_SCOPES
