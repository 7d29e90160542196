// Who is let in on a route, and for how long.
import type { IncomingHttpHeaders, ServerResponse } from 'node:http'
import { authorize, type Caller, type Denial, type Need } from '../../access/caller'
import type { AccessGuard } from '../../access/guard'
import type { AllowedTypes } from '../../model/access'

const RECHECK_MS = 1000

export interface Entry {
  caller: Caller
  allowedTypes: AllowedTypes
}

export async function enter(guard: AccessGuard, headers: IncomingHttpHeaders, need: Need): Promise<Entry | Denial> {
  const caller = await guard.identify(headers)
  if ('code' in caller) return caller
  const right = authorize(caller, need)
  return 'code' in right ? right : { caller, allowedTypes: right.allowedTypes }
}

/** Ends a stream or a waiting claim once its token has expired, been withdrawn, or been given other types. */
export function endWithRight(response: ServerResponse, entry: Entry, enterAgain: () => Promise<Entry | Denial>): void {
  const check = async (): Promise<void> => {
    const now = await enterAgain()
    if ('code' in now ? now.code !== 'not_ready' : now.allowedTypes !== entry.allowedTypes) response.destroy()
  }
  const timer = setInterval(() => (response.closed ? clearInterval(timer) : void check()), RECHECK_MS).unref()
  response.once('close', () => clearInterval(timer))
}
