export type { ApplyOptions } from './client/apply/apply'
export type { NamespaceState } from './client/apply/library-state'
export type { Change, Plan } from './client/apply/plan'
export type { CalendarChanges, CalendarOptions, CalendarSettings, NamedCalendar } from './client/calendars'
export { type BatchOutcome, Client, type ClientOptions, type EventsOptions, type ListFilter } from './client/client'
export { type Codec, type CodecContext, CodecError } from './client/codec'
export { JobFailedError, ResultDroppedError, UnavailableError } from './client/errors'
export type { SendOptions } from './client/job-commands'
export type {
  CommandRecord,
  Conditions,
  DebouncedJob,
  DelayedMessage,
  JobChanges,
  JobOptions,
  JobToSchedule,
  NewCommand,
  NewJob,
  Time,
  TypedChanges,
} from './client/job-input'
export type { JobId, JobType, JobTypes } from './client/job-types'
export type {
  AuditEntry,
  AuditFilter,
  BulkFilter,
  BulkOptions,
  BulkResult,
  FailedRun,
  FailedRunFilter,
  RedriveOptions,
  RejectedCommand,
  RejectedCommandFilter,
} from './client/operation-types'
export type { Operations } from './client/operations'
export type { RejectionHook } from './client/rejections'
export type {
  Key,
  KeyFilter,
  KeyHold,
  KeySettings,
  PerKey,
  TypeChanges,
  TypeSettings,
  WaitingFor,
} from './client/type-settings'
export type { Job, JobEvent, JobHistoryEntry, Scheduled } from './client/views'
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
  type Snooze,
  snooze,
  waitForCallback,
} from './worker/handlers/handler'
export type {
  BatchHandlerOptions,
  HandlerOptions,
  Hooks,
  Middleware,
  WorkerHandlers,
} from './worker/handlers/handler-options'
export { InvalidPayloadError } from './worker/handlers/pipeline'
export { Worker, type WorkerOptions } from './worker/worker'
