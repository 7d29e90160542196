import type { WaitFields } from '../../model/events'
import { LIMITS } from '../../model/limits'
import { parseExact } from '../../support/exact-json'
import { PermanentError } from './handler'

/**
 * A handler's `job.results`. A result that was left out is there as a member that throws when it is read, so that a
 * handler that goes through them all cannot carry on with only some.
 */
export function dependencyResultsOf({ results, results_omitted }: WaitFields): Record<string, unknown> {
  const values = Object.fromEntries(Object.entries(results ?? {}).map(([jobId, json]) => [jobId, parseExact(json)]))
  for (const jobId of results_omitted ?? []) {
    Object.defineProperty(values, jobId, {
      enumerable: true,
      get() {
        // Another attempt would get the same results.
        throw new PermanentError(`${whyOmitted(jobId)}. Check job.resultsOmitted, and ask client.result for those jobs`)
      },
    })
  }
  return values
}

export function whyOmitted(jobId: string): string {
  const { resultBytes, dependencyResultsBytes } = LIMITS
  return (
    `the result of the job ${JSON.stringify(jobId)} was left out: it was not JSON of up to ${resultBytes} bytes, ` +
    `or did not fit in the ${dependencyResultsBytes} bytes for all results`
  )
}
