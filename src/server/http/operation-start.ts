// What starting a bulk operation and starting a redrive share: an id, and an answer that a repeat gets again.
import { createHash, randomUUID } from 'node:crypto'
import { readId } from '../../model/field-readers'
import { LIMITS } from '../../model/limits'
import type { Matched } from '../../model/live-config'
import type { Operation, OperationLog } from '../../namespace/operation-log'
import type { HttpAnswer } from '../../support/http-call'
import { described, text } from '../../support/json-schema'
import { json, ok, type Problem, problemOf } from './answers'
import type { Backend } from './backend'
import { forwardToOneServer } from './peers'
import type { Sender } from './sender'

export const REQUEST_ID = described(
  "Sending the same request again with this id starts nothing, and gets the first one's answer.",
  text,
)

interface Start {
  log: OperationLog<Operation & Matched>
  /** Where it is started. Its progress can be read there too, under its id. */
  path: string
  sender: Sender
  /** The whole request, which may have a `request_id`. */
  values: Record<string, unknown>
  isDryRun: boolean
  count: () => Promise<Matched | Problem>
  begin: (id: string, found: Matched) => Promise<void>
}

/** By id: the requests that this server is still counting for. A repeat waits for the first. */
const starting = new Map<string, Promise<HttpAnswer>>()

export async function startOperation(backend: Backend, start: Start): Promise<HttpAnswer> {
  if (start.isDryRun) {
    const found = await start.count()
    return 'code' in found ? problemOf(found) : ok(found)
  }
  const id = operationIdOf(backend, start)
  const { path, sender, values } = start
  const passedOn = values.request_id != null && (await forwardToOneServer(backend, sender, path, values))
  if (passedOn) return passedOn
  const answer = starting.get(id) ?? startOnce(backend, id, start).finally(() => starting.delete(id))
  starting.set(id, answer)
  return answer
}

async function startOnce({ config }: Backend, id: string, start: Start): Promise<HttpAnswer> {
  const { log, path, values, count, begin } = start
  const accepted = ({ matched, exact }: Matched): HttpAnswer =>
    json(202, JSON.stringify({ id, matched, exact }), { location: `${path}/${id}` })
  const answerToRepeat = async (): Promise<HttpAnswer | undefined> => {
    if (values.request_id != null) await config.catchUp()
    const first = log.requests.get(id)
    return first && accepted(first)
  }

  const repeated = await answerToRepeat()
  if (repeated) return repeated
  if (log.unfinished.length >= LIMITS.operations) {
    const detail = `${LIMITS.operations} ${log.pluralName} have not finished, which is the limit; nothing was changed, so send it again`
    return problemOf({ code: 'overloaded', detail })
  }
  const found = await count()
  if ('code' in found) return problemOf(found)
  // Counting takes a while, in which another server may have begun the first try.
  return (await answerToRepeat()) ?? begin(id, found).then(() => accepted(found))
}

/** A request that differs in anything, or is another caller's, is another operation. */
function operationIdOf({ names }: Backend, { path, sender, values }: Start): string {
  if (values.request_id == null) return randomUUID().slice(-12)
  readId('request_id', values.request_id, LIMITS.jobIdBytes)
  const fields = Object.keys(values)
    .sort()
    .map((name) => [name, values[name]])
  const request = JSON.stringify([names.namespace, path, sender.actor, fields])
  return createHash('sha256').update(request).digest('hex').slice(0, 12)
}
