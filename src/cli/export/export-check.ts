import { checkedDefinition } from '../../model/checked-definition'
import { readCommand } from '../../model/command'
import { linksOfCommand } from '../../model/cycles'
import { Rejection } from '../../model/rejection'
import { newJobCountsFrom, recurrenceOf } from '../../model/schedule'
import { CycleCheck } from '../import/cycle-check'
import type { FileJob } from '../import/read-jobs'
import type { ExportContext, ExportedJob } from './exported-job'

/** Keeps out of an export what `import` or `apply` would refuse. A stored job can be such, as its calendar runs out. */
export class ExportCheck {
  private readonly cycles = new CycleCheck()

  constructor(
    private readonly context: ExportContext,
    private readonly onLeftOut: (jobId: string, cause: string) => void,
  ) {}

  /** A job whose schedule has no more times is dropped without a word, since it would never run. */
  passed(jobs: readonly ExportedJob[]): ExportedJob[] {
    const rows = this.cycles.check(jobs.flatMap((job, index) => this.rowOf(job, index) ?? []))
    return rows.flatMap((row) => {
      const job = jobs[row.line]!
      if (!('problem' in row)) return job
      this.onLeftOut(job.fields.job_id, row.problem)
      return []
    })
  }

  private rowOf({ fields: values, payload }: ExportedJob, line: number): FileJob | null {
    const { calendars, now } = this.context
    const jobId = values.job_id
    try {
      const { changes } = readCommand(jobId, { values, payload })
      const definition = checkedDefinition(jobId, changes, { isUpdate: false, calendars, now })
      const recurrence = recurrenceOf({ id: jobId, definition, createdAt: now })
      if (recurrence?.next(newJobCountsFrom(definition, now)) === null) return null
      return { line, jobId, command: '', isWholeJob: true, links: linksOfCommand(jobId, values) }
    } catch (error) {
      if (!(error instanceof Rejection)) throw error
      return { line, problem: error.message }
    }
  }
}
