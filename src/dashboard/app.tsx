import type { JSX } from 'preact'
import { useEffect, useLayoutEffect, useRef } from 'preact/hooks'
import type { AccessView } from '../model/access'
import type { StatusView } from '../model/overview'
import { counted } from '../support/plural'
import { Calendars } from './pages/calendars'
import { Cluster } from './pages/cluster'
import { Dead } from './pages/dead'
import { Job } from './pages/job'
import { Jobs, Recurring } from './pages/jobs'
import { NewJob } from './pages/new-job'
import { Overview } from './pages/overview'
import { SignIn } from './pages/sign-in'
import { Type } from './pages/type'
import { Types } from './pages/types'
import { OpenDialog } from './parts/dialog'
import { dateAndTime, type Tone, zoneName } from './parts/format'
import { Toast } from './parts/toast'
import { Empty, Heading } from './parts/layout'
import { caller } from './state/access'
import { hasToken, right, setToken, signInReason } from './state/api'
import { disconnectedSince, type Live, REFRESH_MS, useLive } from './state/live'
import { linkTo, place, type Query } from './state/location'
import { theme, zone } from './state/preferences'

interface Page {
  View: (props: { query: Query; status: Live<StatusView> }) => JSX.Element
  /** The page whose tab it is under. */
  tab: string
}

const PAGES = new Map<string, Page>([
  ['', { View: Overview, tab: '' }],
  ['jobs', { View: Jobs, tab: 'jobs' }],
  ['job', { View: Job, tab: 'jobs' }],
  ['new', { View: NewJob, tab: 'jobs' }],
  ['dead', { View: Dead, tab: 'dead' }],
  ['types', { View: Types, tab: 'types' }],
  ['recurring', { View: Recurring, tab: 'recurring' }],
  ['type', { View: Type, tab: 'types' }],
  ['calendars', { View: Calendars, tab: 'calendars' }],
  ['cluster', { View: Cluster, tab: 'cluster' }],
])
const TABS = {
  '': 'Overview',
  jobs: 'Jobs',
  recurring: 'Recurring',
  dead: 'Dead letters',
  types: 'Types',
  calendars: 'Calendars',
  cluster: 'Cluster',
}

export function App(): JSX.Element {
  document.documentElement.dataset.theme = theme.use()
  return right.use() === 'denied' ? (
    <>
      <TopBar />
      <main>
        <SignIn />
      </main>
    </>
  ) : (
    <SignedIn />
  )
}

function SignedIn(): JSX.Element {
  const { page, query } = place.use()
  const { View = Missing, tab } = PAGES.get(page) ?? {}
  const status = useLive<StatusView>('status')
  const access = useLive<AccessView>('access', REFRESH_MS.slow).data
  const since = disconnectedSince.use()
  const main = useRef<HTMLElement>(null)
  useEffect(() => access && (right.set(access.right), caller.set(access)), [access])
  // As after following a link between real pages, the keyboard starts from the new content.
  useLayoutEffect(() => {
    const isSearching = main.current?.querySelector('[role=search]')?.contains(document.activeElement)
    if (!isSearching) main.current?.focus({ preventScroll: true })
    scrollTo(0, 0)
  }, [page, query.id, query.cursor])
  return (
    <>
      <TopBar status={status} tab={tab} />
      {since !== null && (
        <p class="banner" role="alert">
          Disconnected since {dateAndTime(since)}. What you see is from before then. Trying again…
        </p>
      )}
      <main ref={main} tabIndex={-1}>
        <View key={query.id} query={query} status={status} />
      </main>
      <OpenDialog />
      <Toast />
    </>
  )
}

function Missing(): JSX.Element {
  return (
    <>
      <Heading title="Not found" />
      <Empty>The dashboard has no such page.</Empty>
    </>
  )
}

function TopBar({ status, tab }: { status?: Live<StatusView>; tab?: string }): JSX.Element {
  const [health, tone] = healthOf(status ?? {})
  const signOut = (): void => (setToken(null), signInReason.set('You have signed out.'), right.set('denied'))
  return (
    <header class="top">
      <a class="brand" href={linkTo('')}>
        <img src="dashboard/icon.svg" alt="" width={22} height={22} /> duewheel
        {status?.data && status.data.namespace !== 'duewheel' && <span class="faint">{status.data.namespace}</span>}
      </a>
      {status && (
        <nav aria-label="Main">
          {Object.entries(TABS).map(([page, name]) => (
            <a href={linkTo(page)} aria-current={page === tab && 'page'}>
              {name}
            </a>
          ))}
        </nav>
      )}
      <div class="tools">
        {status && (
          <a class={`badge ${tone}`} href={linkTo('')}>
            {health}
          </a>
        )}
        {right.use() === 'read' && <span class="badge plain">read only</span>}
        <button title={`Times are in ${zoneName()}`} onClick={() => zone.next()}>
          Time: {zone.use()}
        </button>
        <button onClick={() => theme.next()}>Theme: {theme.use()}</button>
        {status && hasToken() && <button onClick={signOut}>Sign out</button>}
      </div>
    </header>
  )
}

function healthOf({ data, failure }: Live<StatusView>): [string, Tone] {
  if (failure) return ['unknown', 'bad']
  if (!data) return ['checking…', 'plain']
  const errors = data.findings.filter(({ severity }) => severity === 'error').length
  if (errors > 0) return [counted(errors, 'error'), 'bad']
  return data.findings.length > 0 ? [counted(data.findings.length, 'warning'), 'warn'] : ['healthy', 'good']
}
