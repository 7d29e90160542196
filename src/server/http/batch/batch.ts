import { isUtf8 } from 'node:buffer'
import { v7 as uuidv7 } from 'uuid'
import { refuseChangesOfOtherTypes } from '../../../model/access'
import type { BatchResult } from '../../../model/batch'
import { type CommandText, refusedCommandOf, tieCommands } from '../../../model/call-ties'
import { type CommandDocument, mayOmitJobId, readCommand } from '../../../model/command'
import { parseCommandDocument, parseJson, refuseOversizedCommand } from '../../../model/command-document'
import { cycleRejection, findCycles, type LinkedJob, linksOfCommand, validLinksOf } from '../../../model/cycles'
import { readJobId } from '../../../model/field-readers'
import { newJobId } from '../../../model/job-id'
import { LIMITS } from '../../../model/limits'
import { invalidField, Rejection } from '../../../model/rejection'
import { encodeCommand } from '../../../protocol/commands'
import { TopicCheck } from '../../../shard/driver/topic-check'
import { yieldIfBusy } from '../../../support/event-loop'
import { shortRandomId } from '../../../support/random-id'
import { arrayElements } from '../../../support/raw-json'
import { OVERLOADED } from '../admission'
import { type Problem, refusal } from '../answers'
import type { Backend } from '../backend'
import { readEach, whyParentIsForbidden } from '../jobs/one-job'
import type { EncodedCommand } from '../jobs/writes'
import type { Sender } from '../sender'
import { sendBatch } from './sending'

/** What a command takes in memory beyond its text, while its outcome is waited for. */
const COMMAND_BYTES = 2048
/** Other requests get a turn after this many characters have been parsed. */
const PARSE_TURN_LENGTH = 64 * 1024

interface ValidCommand extends EncodedCommand {
  links: LinkedJob | null
  /** Null if this server generated the id. */
  givenJobId: string | null
  /** Only a dry run keeps it. */
  document: CommandDocument | null
}

interface RefusedCommand {
  result: BatchResult
  links: LinkedJob | null
}

interface Entry extends ValidCommand {
  index: number
}

/**
 * Applies each command independently, and each job's commands in order. A batch that another server forwarded is not
 * forwarded again. `reserve` asks for more memory, and returns whether there is room. A dry run sends nothing, and makes
 * the checks that do not depend on the stored jobs.
 */
export async function applyBatch(
  backend: Backend,
  body: Buffer,
  sender: Sender,
  reserve: (bytes: number) => boolean,
  isDryRun = false,
): Promise<BatchResult[] | Problem> {
  const results: BatchResult[] = []
  const valid: Entry[] = []
  const call: CommandText[] = []
  await yieldIfBusy()
  const texts = commandTexts(body)
  if (!reserve(texts.length * COMMAND_BYTES)) return OVERLOADED
  let parsedLength = Infinity
  for (const [index, { text, start }] of texts.entries()) {
    parsedLength += text.length + 100
    if (parsedLength > PARSE_TURN_LENGTH) {
      await yieldIfBusy()
      parsedLength = 0
    }
    // An array with a syntax error is refused whole. A command that is too large is refused alone, and is not parsed.
    if (start !== null && text.length <= LIMITS.commandBytes) parseJson(text, 'the batch', start)
    const command = readCommandText(text.trim(), isDryRun)
    if ('result' in command) {
      results[index] = command.result
      call.push(refusedCommandOf(command.result.job_id, command.links))
    } else {
      valid.push({ ...command, index })
      call.push({ jobId: command.jobId, text: command.value, links: command.links })
    }
  }
  if (!isDryRun && !sender.isForwarded) {
    const tied = tieCommands(call, shortRandomId)
    for (const entry of valid) entry.value = tied[entry.index]!
  }
  const toSend: Entry[] = []
  const topicCheck = new TopicCheck(backend)
  const cycles = findCycles(valid.flatMap(({ links }) => links ?? []))
  const cycleOf = new Map(cycles.flatMap((cycle) => cycle.map((jobId) => [jobId, cycle] as const)))
  const parentRefusals = await refusalsOfParents(backend, valid, sender)
  for (const entry of valid) {
    try {
      const parentRefusal = parentRefusals.get(entry.links?.parent)
      if (parentRefusal) throw parentRefusal
      if (entry.links && cycleOf.has(entry.jobId)) throw cycleRejection(cycleOf.get(entry.jobId)!)
      if (entry.document) {
        const { changes } = readCommand(entry.jobId, entry.document)
        refuseChangesOfOtherTypes(sender.allowedTypes, changes)
        const rejection = await topicCheck.whyUnusable(changes)
        results[entry.index] = rejection
          ? rejectedResult(entry.givenJobId, rejection)
          : { job_id: entry.givenJobId, outcome: 'valid' }
        continue
      }
      toSend.push(entry)
    } catch (error) {
      results[entry.index] = rejectedResult(entry.givenJobId, error)
    }
  }
  for (const [{ index }, result] of await sendBatch(backend, toSend, sender)) results[index] = result
  return results
}

/** By parent. One that has a command in the batch is left out, since that command would be refused. */
async function refusalsOfParents(
  backend: Backend,
  entries: readonly Entry[],
  sender: Sender,
): Promise<Map<unknown, Rejection | null>> {
  const parents = new Set(entries.flatMap(({ links }) => links?.parent ?? []))
  for (const { jobId } of entries) parents.delete(jobId)
  return readEach(parents, (parent) => whyParentIsForbidden(backend, parent, sender))
}

/**
 * Splits the body into commands. `start` is a command's position in a JSON array, or null for JSON Lines. Nothing is
 * parsed here, since 16 MiB of nested arrays would take seconds and a gigabyte.
 */
function commandTexts(body: Buffer): { text: string; start: number | null }[] {
  if (!isUtf8(body)) throw new Rejection('invalid_json', 'the batch is not UTF-8 text')
  const whole = body.toString().trim()
  const texts: ReturnType<typeof commandTexts> = []
  for (const part of whole.startsWith('[') ? arrayElements(whole) : whole.matchAll(/\S[^\n]*/g)) {
    if (!part) throw new Rejection('invalid_json', 'the batch is not valid JSON: its brackets do not match')
    texts.push('text' in part ? part : { text: part[0], start: null })
    if (texts.length > LIMITS.batchCommands) {
      throw new Rejection('too_large', `the batch has too many commands; the limit is ${LIMITS.batchCommands}`)
    }
  }
  return texts
}

function readCommandText(text: string, isDryRun: boolean): ValidCommand | RefusedCommand {
  let jobId: string | null = null
  let values: CommandDocument['values'] = {}
  try {
    refuseOversizedCommand(Buffer.byteLength(text))
    const document = parseCommandDocument(text)
    values = document.values
    const { op, job_id } = values
    if (job_id == null && !mayOmitJobId(op)) throw invalidField('job_id', 'is required, except to create a job')
    if (job_id != null) jobId = readJobId(job_id)
    const id = jobId ?? newJobId(values.key, uuidv7())
    return {
      jobId: id,
      givenJobId: jobId,
      value: encodeCommand(id, document, Date.now()),
      links: linksOfCommand(id, values),
      document: isDryRun ? document : null,
    }
  } catch (error) {
    return { result: rejectedResult(jobId, error), links: jobId === null ? null : validLinksOf(jobId, values) }
  }
}

function rejectedResult(job_id: string | null, error: unknown): BatchResult {
  if (error instanceof Rejection) return { job_id, outcome: 'rejected', ...refusal(error) }
  throw error
}
