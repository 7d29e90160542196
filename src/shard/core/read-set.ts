import { runKey } from '../../model/events'
import type { Job, RowPosition } from './state'

/** A guess at the size of a failed run whose job is gone. */
const UNKNOWN_ROW_BYTES = 16 * 1024
/** Parsing a cron expression and finding its next time costs as much CPU as reading this much, for each character. */
const CRON_BYTES_PER_CHARACTER = 100
/** About what the events of a thousand runs take. */
const MANY_RUNS_BYTES = 256 * 1024
const MESSAGE_BYTES = 512

/**
 * What must be read from the store, beyond the jobs' heads, before a step can apply its tasks. The rules are
 * synchronous, so each one declares its reads here first. The usual start and success of a job declare nothing.
 */
export class ReadSet {
  /** By sequence number. */
  readonly rows = new Map<number, RowPosition>()
  /** The ids of jobs whose content is parked. */
  readonly parked = new Set<string>()
  /** By run key. These runs need not exist. */
  readonly failedRuns = new Map<string, { jobId: string; scheduledTime: number }>()
  /** By the run key at which each starts. */
  readonly failedRunScans = new Map<string, { jobId: string; from: number; bytesMax: number }>()
  /** These need not exist, since a message that names one may be a repeat. */
  readonly waiterPages = new Set<number>()
  /** By name. Hardly any of these exist. */
  readonly receipts = new Set<string>()
  /** An estimate of the memory and the work that the tasks will take, as a number of bytes to read. */
  costBytes = 0

  /** The job's current payload and headers. */
  addContent(job: Job): void {
    if (job.contentAt) {
      this.addRow(job, job.contentAt)
    } else if (!this.parked.has(job.id)) {
      this.parked.add(job.id)
      this.costBytes += job.contentBytes
    }
  }

  addRow(job: Job, position: RowPosition): void {
    if (this.rows.has(position.sequence)) return
    this.rows.set(position.sequence, position)
    this.costBytes += job.contentBytes
  }

  /** The rows of the job's open runs and of its next run, or only those that `isWanted` picks. */
  addRunRows(job: Job, isWanted: (position: RowPosition, scheduledTime: number) => boolean = () => true): void {
    for (const { position, scheduledTime } of job.next ? [...job.runs, job.next] : job.runs) {
      if (position && isWanted(position, scheduledTime)) this.addRow(job, position)
    }
  }

  addFailedRun(jobId: string, job: Job | null, scheduledTime: number): void {
    const key = runKey(jobId, scheduledTime)
    if (this.failedRuns.has(key)) return
    this.failedRuns.set(key, { jobId, scheduledTime })
    this.costBytes += job?.contentBytes ?? UNKNOWN_ROW_BYTES
  }

  /** As many of a job's failed runs as fit, from a scheduled time on. The working set is told if there are more. */
  addFailedRunsFrom(jobId: string, from: number, bytesMax: number): void {
    this.failedRunScans.set(runKey(jobId, from), { jobId, from, bytesMax })
    this.costBytes += bytesMax
  }

  addWaiterPage(page: number): void {
    this.waiterPages.add(page)
    this.costBytes += MANY_RUNS_BYTES
  }

  /** For a task that sends or keeps that many messages between shards. */
  addMessagesCost(count: number, result?: string | null): void {
    this.costBytes += count * MESSAGE_BYTES + (result?.length ?? 0)
  }

  addCronCost(expression: string | null | undefined): void {
    this.costBytes += (expression?.length ?? 0) * CRON_BYTES_PER_CHARACTER
  }

  /** For a task that can start or end all of a job's waiting runs at once. */
  addManyRunsCost(): void {
    this.costBytes += MANY_RUNS_BYTES
  }
}
