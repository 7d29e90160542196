import { isUtf8 } from 'node:buffer'
import { v7 as uuidv7 } from 'uuid'
import type { BatchResult } from '../../model/batch'
import { givesWholeJob, parseCommandDocument, parseJson, refuseOversizedCommand } from '../../model/command'
import { readJobId } from '../../model/fields'
import { LIMITS } from '../../model/limits'
import { rawMembers } from '../../model/raw-json'
import { invalidField, Rejection } from '../../model/rejection'
import { traceHeaders } from '../../model/trace'
import { encodeCommand } from '../../protocol/commands'
import { shardOf } from '../../protocol/partition'
import type { Outcome } from '../../shard/core/tasks'
import { noOwner, type Problem, refusal } from './answers'
import type { Backend } from './backend'
import { askPeer } from './peers'
import { applyHere, type Caller, type EncodedCommand, failureOf, withJobId } from './writes'

const BATCH_WAIT_MS = 12_000

interface Entry extends EncodedCommand {
  index: number
}

/** Applies each command on its own, and those of one job in order. Only a batch from a user is passed on. */
export async function applyBatch(backend: Backend, body: Buffer, caller: Caller): Promise<BatchResult[]> {
  const results: BatchResult[] = []
  const byShard: Entry[][] = []
  for (const [index, text] of commandTexts(body).entries()) {
    const command = readCommandText(text)
    if ('outcome' in command) results[index] = command
    else (byShard[shardOf(command.jobId, backend.ownership.shards.length)] ??= []).push({ ...command, index })
  }
  const sending = byShard.map(async (entries, shard) => {
    const outcomes = await send(backend, shard, entries, caller).catch((error: unknown) =>
      unavailable(entries, failureOf(error, shard)),
    )
    entries.forEach(({ index }, place) => (results[index] = outcomes[place]!))
  })
  await Promise.all(sending)
  return results
}

function commandTexts(body: Buffer): string[] {
  if (!isUtf8(body)) throw new Rejection('invalid_json', 'the batch is not UTF-8 text')
  const text = body.toString().trim()
  const isArray = text.startsWith('[')
  const lines = isArray ? [] : text.split('\n').filter((line) => line.trim() !== '')
  const count = isArray ? (parseJson(text, 'the batch') as unknown[]).length : lines.length
  if (count > LIMITS.batchCommands) {
    throw new Rejection('too_large', `the batch has ${count} commands; the limit is ${LIMITS.batchCommands}`)
  }
  return isArray ? rawMembers(text).map(({ text }) => text) : lines
}

function readCommandText(text: string): EncodedCommand | BatchResult {
  let jobId: string | null = null
  try {
    refuseOversizedCommand(Buffer.byteLength(text))
    const document = parseCommandDocument(text)
    const { op, job_id } = document.values
    if (job_id == null && !givesWholeJob(op)) throw invalidField('job_id', 'is required, except to create a job')
    if (job_id != null) jobId = readJobId(job_id)
    const id = jobId ?? uuidv7()
    return { jobId: id, value: encodeCommand(id, document) }
  } catch (error) {
    if (error instanceof Rejection) return { job_id: jobId, outcome: 'rejected', ...refusal(error) }
    throw error
  }
}

async function send(
  backend: Backend,
  shard: number,
  entries: Entry[],
  { isForwarded, trace }: Caller,
): Promise<BatchResult[]> {
  const { ownership } = backend
  if (ownership.shards[shard]!.role === 'owner') {
    const outcomes = await applyHere(backend, shard, entries, { waitMs: BATCH_WAIT_MS, wantsView: false, trace })
    return entries.map(({ jobId }, index) => resultOf(jobId, outcomes[index] ?? null))
  }
  const url = ownership.ownerUrl(shard)
  if (isForwarded || url === undefined) return unavailable(entries, noOwner(shard))
  return askPeer(backend, url, {
    method: 'POST',
    path: '/internal/batch',
    headers: traceHeaders(trace),
    body: `[${entries.map(withJobId).join()}]`,
  })
}

function resultOf(job_id: string, outcome: Outcome | null): BatchResult {
  if (!outcome) return { job_id, outcome: 'accepted' }
  if (outcome.kind === 'rejected') return { job_id, outcome: 'rejected', ...refusal(outcome.rejection) }
  return { job_id, outcome: outcome.kind, version: outcome.version }
}

function unavailable(entries: readonly Entry[], problem: Problem): BatchResult[] {
  return entries.map(({ jobId }) => ({ job_id: jobId, outcome: 'unavailable', ...problem }))
}
