import { ResultDroppedError } from '../../client/errors'
import { isFinished } from '../../model/events'
import type { JobView } from '../../model/job-view'
import { sleep } from '../../support/clock'
import { jobPath } from '../../support/http-call'
import { rawMember, rawMembers } from '../../support/raw-json'
import { print, printable, printToStderr } from '../output'
import { RETRY_DELAY_MS, type ServerApi } from '../server-api'

const HINT_AFTER_MS = 5000

/** Waits for a job to end, or a recurring job's next run, and prints its result. Throws if it does not succeed. */
export async function waitForRun(api: ServerApi, jobId: string, asJson: boolean): Promise<void> {
  const read = async (): Promise<string> => (await api.call('GET', jobPath(jobId))).body
  const ending = await waitForEnd(api, jobId, async () => JSON.parse(await read()) as JobView)
  const json = await read()
  const { history } = JSON.parse(json) as JobView
  if (asJson) await print(json)
  if (ending === 'CANCELLED') throw new Error(`the job ${jobId} was cancelled`)
  if (ending === 'FAILED') throw new Error(`the job ${jobId} failed: ${history.at(-1)?.error}`)
  if (asJson) return
  const index = history.findLastIndex(({ outcome }) => outcome === 'succeeded')
  if (history[index]?.result_dropped) throw new ResultDroppedError(jobId)
  const last = rawMembers(rawMember(json, 'history')!)[index]
  const result = (last && rawMember(last.text, 'result')) ?? 'null'
  if (result !== 'null') await print(result)
}

async function waitForEnd(api: ServerApi, jobId: string, read: () => Promise<JobView>): Promise<string> {
  for (; ; await sleep(RETRY_DELAY_MS)) {
    const done = new AbortController()
    let hint: NodeJS.Timeout | undefined
    try {
      // The stream is opened before the job is read, so that an end between the two is not missed.
      const events = await api.events({ job_id: jobId }, done.signal)
      const { status, type } = await read()
      if (isFinished(status)) return status
      const expectStart = (): NodeJS.Timeout =>
        setTimeout(printToStderr, HINT_AFTER_MS, `Still queued: is a worker running for the type ${type}?`)
      if (status === 'QUEUED') hint = expectStart()
      for await (const { event, status, attempt, error } of events) {
        clearTimeout(hint)
        if (event === 'run.queued') hint = expectStart()
        if (event === 'run.retrying' && error) {
          printToStderr(printable(`Attempt ${attempt} failed, and will be retried: ${error}`))
        }
        if (event === 'run.succeeded') return 'SUCCEEDED'
        if (event === 'run.failed') return 'FAILED'
        if (event === 'job.deleted') throw new Error(`the job ${jobId} was deleted`)
        if (event === 'run.skipped' && status === 'CANCELLED') throw new Error(`the job ${jobId} was skipped: ${error}`)
        if (status === 'CANCELLED') return status
      }
    } finally {
      clearTimeout(hint)
      done.abort()
    }
  }
}
