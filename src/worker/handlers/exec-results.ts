// How a command of `--exec` gets the results of the jobs in its job's `after`.
import { mkdtemp, rm, writeFile } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { whyOmitted } from './dependency-results'
import type { JobAttempt } from './handler'
import { RunningAttempt } from './running-attempt'

/** Linux starts no process that has a variable of 128 KiB. */
const VARIABLE_BYTES_MAX = 120 * 1024

/** Calls `run` with the environment variables that give the results. The file that one of them names lasts as long. */
export async function withResultVariables<Result>(
  job: JobAttempt,
  run: (variables: Record<string, string>) => Promise<Result>,
): Promise<Result> {
  const members = Object.entries(RunningAttempt.rawResultsOf(job)).map(([id, json]) => `${JSON.stringify(id)}:${json}`)
  const json = `{${members.join()}}`
  const variables = {
    JOB_RESULTS: allResultsOrWhyNot(json, job.resultsOmitted),
    JOB_RESULTS_OMITTED: JSON.stringify(job.resultsOmitted),
  }
  if (members.length + job.resultsOmitted.length === 0) return run(variables)

  const directory = await mkdtemp(join(tmpdir(), 'duewheel-results-'))
  try {
    const file = join(directory, 'results.json')
    await writeFile(file, json)
    return await run({ ...variables, JOB_RESULTS_FILE: file })
  } finally {
    // The command's work is done, so this must not fail its attempt.
    await rm(directory, { recursive: true, force: true }).catch(() => undefined)
  }
}

/** A sentence is not JSON, so a command that parses the variable fails, instead of carrying on with only some results. */
function allResultsOrWhyNot(json: string, [omittedId]: readonly string[]): string {
  if (omittedId !== undefined) return `incomplete: ${whyOmitted(omittedId)}. See JOB_RESULTS_OMITTED`
  return Buffer.byteLength(json) <= VARIABLE_BYTES_MAX
    ? json
    : 'results too large for a variable: read JOB_RESULTS_FILE'
}
