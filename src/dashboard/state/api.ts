import { Signal } from './signal'

const TOKEN_KEY = 'duewheel.token'
/** Longer than a server takes to give up on a shard. */
const TIMEOUT_MS = 25_000

/** `denied` asks for a token. */
export const right = new Signal<'unknown' | 'denied' | 'read' | 'write'>('unknown')
/** Why a token is asked for. */
export const signInReason = new Signal('')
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
}

/** It is kept for this tab only, and never put in an address. */
export function setToken(token: string | null): void {
  if (token === null) sessionStorage.removeItem(TOKEN_KEY)
  else sessionStorage.setItem(TOKEN_KEY, token)
}

export function hasToken(): boolean {
  return sessionStorage.getItem(TOKEN_KEY) !== null
}

/** Resolves to the answer's text, since parsing would round a payload's numbers. Throws a Failure. */
export async function call(method: string, path: string, body?: string, signal?: AbortSignal): Promise<string> {
  const headers = hasToken() ? { authorization: `Bearer ${sessionStorage.getItem(TOKEN_KEY)}` } : undefined
  const signals = [AbortSignal.timeout(TIMEOUT_MS), ...(signal ? [signal] : [])]
  const answer = await fetch(path, { method, headers, body, signal: AbortSignal.any(signals), cache: 'no-store' })
    .then(async (response) => ({ response, text: await response.text() }))
    .catch(() => null)
  const doubt = method === 'GET' ? '' : ' The change may or may not have been made.'
  if (!answer) throw new Failure('disconnected', `The server does not answer.${doubt}`)
  const { response, text } = answer
  if (response.ok) return text
  if (response.status === 401 && right.value !== 'denied') {
    signInReason.set(headers ? 'The server no longer accepts your token.' : 'This server needs a token.')
    right.set('denied')
  }
  if (!response.headers.get('content-type')?.includes('problem+json')) {
    throw new Failure('disconnected', `Something in front of the server answered ${response.status}.${doubt}`)
  }
  const { code, detail, field } = JSON.parse(text) as { code: string; detail: string; field?: string }
  throw new Failure(code, detail, field)
}

export async function get<Answer>(path: string, signal?: AbortSignal): Promise<Answer> {
  return JSON.parse(await call('GET', path, undefined, signal)) as Answer
}

export async function send<Answer>(method: string, path: string, body: object | string): Promise<Answer> {
  try {
    return JSON.parse(await call(method, path, typeof body === 'string' ? body : JSON.stringify(body))) as Answer
  } finally {
    revision.set(revision.value + 1)
  }
}
