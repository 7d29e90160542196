import { Signal } from './signal'

const TOKEN_KEY = 'duewheel.token'

export interface SignedOut {
  reason: string
  /** A proxy in front of the servers had signed the user in, so a reload does that again. */
  isProxied?: boolean
}

/** Null while the server lets the user in. */
export const signedOut = new Signal<SignedOut | null>(null)

/** Null if none was typed here. A single sign-on proxy may still add one. */
export function typedToken(): string | null {
  return sessionStorage.getItem(TOKEN_KEY)
}

/** It is kept for this tab only, and never put in an address. */
export function setToken(token: string | null): void {
  if (token === null) sessionStorage.removeItem(TOKEN_KEY)
  else sessionStorage.setItem(TOKEN_KEY, token)
}
