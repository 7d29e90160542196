const KIB = 1024

/** Every limit that a user can meet. docs/limits.md lists them. */
export const LIMITS = {
  shards: 1024,
  jobIdBytes: 255,
  /** Leaves room in a job id for the braces and a UUID. */
  keyBytes: 200,
  /** Keys that have settings of their own, in one namespace. Every server and worker keeps them in memory. */
  keyOverrides: 50_000,
  keyWeight: 1000,
  typeLength: 100,
  commandIdBytes: 255,
  payloadBytes: 512 * KIB,
  payloadDepth: 100,
  headersBytes: 16 * KIB,
  /** A payload, its headers and room for the other fields, of which `after` and `sent_with` can be long. */
  commandBytes: 768 * KIB,
  /** How much of a refused command is kept. Every client reads that topic. */
  rejectedCommandBytes: 16 * KIB,
  /** Of the header `duewheel-sender`. */
  senderLength: 100,
  batchCommands: 10_000,
  batchBytes: 16 * KIB * KIB,
  /** The memory for all of one server's requests, and for responses that clients have not read yet. */
  httpMemoryBytes: 320 * KIB * KIB,
  pageJobs: 1000,
  /** Event streams open at once on one server. */
  eventStreams: 100,
  /** In the answer to one claim over HTTP. */
  claimExecutions: 1000,
  /** Under the 30 seconds after which a server, and many a proxy, closes a silent connection. */
  claimWaitMs: 25_000,
  /** On one server. */
  waitingClaims: 4000,
  /** The types for whose workers over HTTP one server reads executions. */
  claimedTypes: 500,
  requestReports: 10_000,
  reportBytes: 2 * KIB * KIB,
  reportsBytes: 8 * KIB * KIB,
  maxAttempts: 1_000_000,
  resultBytes: 16 * KIB,
  checkpointBytes: 16 * KIB,
  callbackBytes: 16 * KIB,
  /** That have come for one run, and that its handler has yet to wait for. */
  unclaimedCallbacks: 16,
  unclaimedCallbacksBytes: 64 * KIB,
  /** The recurring jobs with `alert_after` whose last success one shard gives as a metric. */
  watchedJobs: 100,
  errorLength: 2000,
  stackLength: 4000,
  /** Of one attempt. */
  logsLength: 4000,
  ownerLength: 200,
  actorLength: 200,
  /** Of all the `types` that one caller has, with commas between. */
  grantedTypesLength: 1000,
  accessFileBytes: KIB * KIB,
  /** In one call of a batch handler. */
  batchJobs: 10_000,
  batchWaitMs: 60_000,
  /** Types with stored jobs, in one shard. */
  types: 1000,
  typeConcurrency: 1_000_000,
  workerConcurrency: 100_000,
  /** The total size of the payloads that one worker's handlers hold at once. */
  workerPayloadBytes: 128 * KIB * KIB,
  /** Of the executions that a worker holds until they are due. */
  workerHeldBytes: 64 * 1024 * 1024,
  /** The aborts that a worker remembers at least. It asks the shards about executions that are older than those. */
  workerAborts: 100_000,
  leadMs: 5000,
  /** How many distinct error patterns the failed runs are grouped into. */
  failureGroups: 500,
  /** A group's pattern, which must fit in a URL. */
  patternBytes: 4000,
  /** Bulk operations that have not finished, and finished ones that are remembered. Redrives have as many again. */
  operations: 1000,
  /** The bulk pauses that can keep one job paused at once, and each be undone. */
  bulkPausesOfJob: 16,
  nextTimes: 100,
  openRuns: 100,
  /** Missed or backfilled runs of one job that have yet to start. */
  waitingRuns: 1000,
  everyMsMin: 100,
  rruleLength: 8000,
  rruleCount: 5000,
  backoffDelays: 100,
  calendars: 1000,
  calendarNameLength: 100,
  /** Dates and ranges of dates, once those that touch have been joined. */
  calendarExceptions: 2000,
  /** Lower, since each of a job's due rows has a copy of an inline calendar. */
  inlineCalendarExceptions: 50,
  applyFileBytes: 16 * KIB * KIB,
  afterJobs: 100,
  /** The linked jobs that one `import` holds in memory, to tie their rows. */
  importedLinkedJobs: 5_000_000,
  /** The waiters of one job that a call can tell from the job's other waiters. */
  callWaiters: 10_000,
  waitersShown: 20,
  /** The `results` in one execution. */
  dependencyResultsBytes: 256 * KIB,
  /** The same once each is escaped as a string of JSON, which can double it. With the largest payload, this fits a record. */
  dependencyResultsEscapedBytes: 384 * KIB,
  followUps: 1000,
  /** All of one report's follow-ups. It leaves room in the report's record for the result. */
  followUpsBytes: 900 * KIB,
  forecastSteps: 2000,
  forecastDays: 93,
  /** How many attempts of one run may be lost with their worker. The run fails when it reaches this number. */
  losses: 5,
  historyAttempts: 20,
  historyLength: 32 * KIB,
  /** The stacks and logs in a job's history. They have a limit of their own, so that they push no attempt out. */
  historyDetailsLength: 16 * KIB,
  /** How many recent command ids and ended runs a job remembers, and how many tokens an open run remembers. */
  remembered: 16,
  /** How long a command id is remembered at the least, whatever becomes of its job. */
  receiptMs: 24 * 60 * 60 * 1000,
  /** Command ids that one shard remembers apart from their jobs. Beyond that, the oldest are forgotten early. */
  receipts: 1_000_000,
} as const
