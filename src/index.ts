export type { CalendarOptions, CalendarSettings, NamedCalendar } from './client/calendars'
export { Client, type ClientOptions, type EventsOptions } from './client/client'
export { JobFailedError, UnavailableError } from './client/errors'
export type { SendOptions } from './client/job-commands'
export type {
  CommandRecord,
  Conditions,
  DebouncedJob,
  DelayedMessage,
  JobChanges,
  JobOptions,
  NewCommand,
  NewJob,
  Time,
} from './client/job-input'
export type {
  BulkFilter,
  BulkOptions,
  BulkResult,
  FailedRun,
  FailedRunFilter,
  Operations,
  RedriveOptions,
} from './client/operations'
export type { Key, KeyHold, KeySettings, PerKey, TypeSettings, WaitingFor } from './client/type-settings'
export type { Job, JobEvent, JobHistoryEntry } from './client/views'
export { readKafkaConfig } from './kafka/connection/config/read-config'
export type { BearerToken, KafkaOptions, SaslOptions, TlsOptions } from './kafka/connection/options'
export type { BulkOp, BulkView } from './model/bulk'
export type { JobStatus } from './model/events'
export { Rejection, type RejectionCode } from './model/rejection'
export type { Logger } from './support/logger'
export {
  type Handler,
  type Handlers,
  type JobAttempt,
  PermanentError,
  RetryAfterError,
  snooze,
  type Snooze,
} from './worker/handlers/handler'
export { Worker, type WorkerOptions } from './worker/worker'
