import { caller } from './access'
import { beginTry } from './repeats'
import { signedOut, typedToken } from './session'
import { Signal } from './signal'

/** Longer than a server takes to give up on a shard. */
const TIMEOUT_MS = 25_000
/** These start an operation, and know a repeat by its `request_id`. */
const OPERATION_PATHS = ['bulk', 'dead/retry']

/** Goes up with each change that is made here, so that what is shown is read again. */
export const revision = new Signal(0)

export class Failure extends Error {
  constructor(
    /** The server's, or `disconnected`. */
    readonly code: string,
    message: string,
    readonly field?: string,
  ) {
    super(message)
  }

  /** Whether it leaves open if the change was made. */
  get isOutcomeUnknown(): boolean {
    return this.code === 'disconnected' || this.code === 'outcome_unknown'
  }

  /** Whether the caller's role does not allow the request. */
  get isForbidden(): boolean {
    return this.code === 'forbidden' || this.code === 'read_only'
  }
}

export function authHeaders(): Record<string, string> | undefined {
  const token = typedToken()
  return token === null ? undefined : { authorization: `Bearer ${token}` }
}

/** Resolves to the answer's text, since parsing would round a payload's numbers. Throws a Failure. */
export async function call(method: string, path: string, body?: string, signal?: AbortSignal): Promise<string> {
  const answer = await fetch(path, {
    method,
    headers: authHeaders(),
    body,
    signal: AbortSignal.any([AbortSignal.timeout(TIMEOUT_MS), ...(signal ? [signal] : [])]),
    cache: 'no-store',
    // The API never redirects. A single sign-on proxy does, to its own page, once its session has ended.
    redirect: 'manual',
  })
    .then(async (response) => ({ response, text: await response.text() }))
    .catch(() => null)
  const doubt = method === 'GET' ? '' : ' The change may or may not have been made.'
  if (!answer) throw new Failure('disconnected', `The server does not answer.${doubt}`)
  const { response, text } = answer
  if (response.ok) return text
  if (response.status === 401 || response.type === 'opaqueredirect') askToSignIn()
  if (!response.headers.get('content-type')?.includes('problem+json')) {
    throw new Failure('disconnected', `Something in front of the server answered ${response.status}.${doubt}`)
  }
  const { code, detail, field } = JSON.parse(text) as { code: string; detail: string; field?: string }
  throw new Failure(code, detail, field)
}

function askToSignIn(): void {
  if (signedOut.value) return
  if (typedToken() !== null) signedOut.set({ reason: 'The server no longer accepts your token.' })
  else if (caller.value) signedOut.set({ reason: 'Your session has ended.', isProxied: true })
  else signedOut.set({ reason: 'This server needs a token.' })
}

export async function get<Answer>(path: string, signal?: AbortSignal): Promise<Answer> {
  return JSON.parse(await call('GET', path, undefined, signal)) as Answer
}

/** Makes a change. If its answer is lost, sending it again gives what the first try did. */
export async function send<Answer>(method: string, path: string, body: object | string): Promise<Answer> {
  const { id, isRepeat, settle } = beginTry(path, JSON.stringify([method, body]))
  const takesId = method === 'POST' && OPERATION_PATHS.includes(path)
  const text = typeof body === 'string' ? body : JSON.stringify(takesId ? { ...body, request_id: id } : body)
  try {
    const answer = JSON.parse(await call(method, path, text)) as Answer
    settle()
    return answer
  } catch (error) {
    const { code, isOutcomeUnknown } = error as Failure
    const wasDeletedBefore = isRepeat && method === 'DELETE' && code === 'not_found'
    // Any other refusal of a repeat says nothing about the first try.
    if (wasDeletedBefore || !(isOutcomeUnknown || isRepeat)) settle()
    if (wasDeletedBefore) return {} as Answer
    throw error
  } finally {
    revision.set(revision.value + 1)
  }
}
