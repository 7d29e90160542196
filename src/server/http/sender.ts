import type { IncomingHttpHeaders } from 'node:http'
import type { AllowedTypes } from '../../model/access'
import { readTrace, type Trace, traceHeaders } from '../../support/telemetry/trace-context'

/** Where a request comes from. It stays the same when one server passes the request to another. */
export interface Sender {
  actor: string
  allowedTypes: AllowedTypes
  /** Such a request is never forwarded again, so servers that disagree about an owner cannot form a loop. */
  isForwarded: boolean
  trace: Trace | null
}

type Identity = Pick<Sender, 'actor' | 'allowedTypes'>

const FORWARDED_HEADER = 'duewheel-forwarded'

/** Only a server may speak for another caller. */
export function senderOf(headers: IncomingHttpHeaders, identity: Identity, isServer: boolean): Sender {
  const trace = readTrace((name) => headers[name])
  const forwarded = isServer ? headers[FORWARDED_HEADER] : undefined
  if (forwarded === undefined) return { ...identity, trace, isForwarded: false }
  const fields = new URLSearchParams(String(forwarded))
  return { actor: fields.get('actor') ?? identity.actor, allowedTypes: fields.get('types'), trace, isForwarded: true }
}

export function forwardingHeaders({ actor, allowedTypes, trace }: Sender): Record<string, string> {
  const fields = new URLSearchParams(allowedTypes === null ? { actor } : { actor, types: allowedTypes })
  return { [FORWARDED_HEADER]: String(fields), ...traceHeaders(trace) }
}
