import type { ComponentChildren, JSX } from 'preact'
import type { StatusView } from '../../model/overview'
import { counted } from '../../support/plural'
import { caller } from '../state/access'
import type { Live } from '../state/live'
import { linkTo } from '../state/location'
import { theme, zone } from '../state/preferences'
import { setToken, signedOut, typedToken } from '../state/session'
import { type Tone, zoneName } from './format'

function signOut(): void {
  setToken(null)
  signedOut.set({ reason: 'You have signed out.' })
}

/** Without a `status`, nobody is signed in. `children` are the tabs. */
export function TopBar({ status, children }: { status?: Live<StatusView>; children?: ComponentChildren }): JSX.Element {
  const [health, tone] = healthOf(status ?? {})
  const access = caller.use()
  return (
    <header class="top">
      <a class="brand" href={linkTo('')}>
        <img src="dashboard/icon.svg" alt="" width={22} height={22} /> duewheel
        {status?.data && status.data.namespace !== 'duewheel' && <span class="faint">{status.data.namespace}</span>}
      </a>
      <div class="tools">
        {status && !status.failure?.isForbidden && (
          <a class={`badge ${tone}`} href={linkTo('')}>
            {health}
          </a>
        )}
        {status && access?.right === 'read' && <span class="badge plain">read only</span>}
        <button title={`Times are in ${zoneName()}`} onClick={() => zone.next()}>
          Time: {zone.use()}
        </button>
        <button onClick={() => theme.next()}>Theme: {theme.use()}</button>
        {status && access && (
          <a class="button account" href={linkTo('account')} title="What you may do">
            {access.actor}
          </a>
        )}
        {status && typedToken() !== null && <button onClick={signOut}>Sign out</button>}
      </div>
      {children}
    </header>
  )
}

/** Errors that were last known stay counted while the server does not answer. */
function healthOf({ data, failure }: Live<StatusView>): [string, Tone] {
  const errorCount = data?.findings.filter(({ severity }) => severity === 'error').length ?? 0
  if (errorCount > 0) return [counted(errorCount, 'error'), 'bad']
  if (failure) return ['unknown', 'bad']
  if (!data) return ['checking…', 'plain']
  return data.findings.length > 0 ? [counted(data.findings.length, 'warning'), 'warn'] : ['healthy', 'good']
}
