// Reads each job's outcome out of what a batch handler returns. A failure, in whatever shape, must not pass for a result.
import { types } from 'node:util'
import { isObject } from '../../model/field-readers'
import { counted } from '../../support/plural'
import { isError } from './error-text'
import { isSnooze } from './handler'

/** One promise for each job, which settles as a handler of that job alone would. Throws if every job has failed. */
export function outcomesOf(returned: unknown, jobCount: number): Promise<unknown>[] {
  if (!Array.isArray(returned)) {
    throwIfFailed(returned)
    return Array<Promise<unknown>>(jobCount).fill(Promise.resolve(isSnooze(returned) ? returned : undefined))
  }
  if (returned.length !== jobCount) {
    throw new Error(
      `the batch handler got ${counted(jobCount, 'job')}, and returned ${counted(returned.length, 'outcome')}`,
    )
  }
  return Array.from(returned, outcomeOf)
}

async function outcomeOf(item: unknown): Promise<unknown> {
  const outcome: unknown = await item
  if (isFailure(outcome)) throw causeOf(outcome)
  return isSettled(outcome, 'fulfilled') ? outcome.value : outcome
}

/** Only an array says which job an outcome belongs to, so a failure in any other collection fails them all. */
function throwIfFailed(returned: unknown): void {
  if (isFailure(returned)) throw causeOf(returned)
  if (!isObject(returned)) return
  const members = types.isMap(returned) || types.isSet(returned) ? [...returned.values()] : Object.values(returned)
  const failure = members.find(isFailure)
  if (!failure) return
  throw new Error('the batch handler returned a failure outside an array of outcomes', { cause: causeOf(failure) })
}

function isFailure(outcome: unknown): outcome is Error | PromiseRejectedResult {
  return isError(outcome) || isSettled(outcome, 'rejected')
}

function causeOf(failure: Error | PromiseRejectedResult): unknown {
  return isError(failure) ? failure : failure.reason
}

/** What `Promise.allSettled` gives. An object with more members is the user's own result, unless it holds an Error. */
function isSettled<Status extends PromiseSettledResult<unknown>['status']>(
  outcome: unknown,
  status: Status,
): outcome is PromiseSettledResult<unknown> & { status: Status } {
  const member = status === 'fulfilled' ? 'value' : 'reason'
  if (!isObject(outcome) || outcome.status !== status || !(member in outcome)) return false
  return Object.keys(outcome).length === 2 || isError(outcome[member])
}
