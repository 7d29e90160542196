import type { JSX } from 'preact'
import { useLayoutEffect, useRef } from 'preact/hooks'
import type { AccessView } from '../model/access'
import type { StatusView } from '../model/overview'
import { Account } from './pages/account'
import { Audit } from './pages/audit'
import { Calendars } from './pages/calendars'
import { Cluster } from './pages/cluster'
import { Dead } from './pages/dead'
import { Job } from './pages/job'
import { Jobs, Recurring } from './pages/jobs'
import { NewJob } from './pages/new-job'
import { Overview } from './pages/overview'
import { Rejected } from './pages/rejected'
import { SignIn } from './pages/sign-in'
import { Type } from './pages/type'
import { Types } from './pages/types'
import { OpenDialog } from './parts/dialog'
import { dateAndTime } from './parts/format'
import { Empty, Heading } from './parts/layout'
import { PauseBanner } from './parts/namespace-pause'
import { Toast } from './parts/toast'
import { TopBar } from './parts/top-bar'
import { caller, denialOf, type Need, SOME_TYPE } from './state/access'
import { disconnectedSince, type Live, REFRESH_MS, useLive } from './state/live'
import { linkTo, place, type Query } from './state/location'
import { theme } from './state/preferences'
import { signedOut } from './state/session'

interface Page {
  View: (props: { query: Query; status: Live<StatusView> }) => JSX.Element
  /** The least that shows anything there, for some type. */
  role?: Need['role']
  /** The name of its own tab. */
  name?: string
  /** The page whose tab it is under. */
  under?: string
}

const PAGES = new Map<string, Page>([
  ['', { View: Overview, role: 'monitor', name: 'Overview' }],
  ['jobs', { View: Jobs, role: 'read', name: 'Jobs' }],
  ['job', { View: Job, role: 'read', under: 'jobs' }],
  ['new', { View: NewJob, role: 'schedule', under: 'jobs' }],
  ['recurring', { View: Recurring, role: 'read', name: 'Recurring' }],
  ['dead', { View: Dead, role: 'read', name: 'Dead letters' }],
  ['refused', { View: Rejected, role: 'read', name: 'Refused' }],
  ['types', { View: Types, role: 'monitor', name: 'Types' }],
  ['type', { View: Type, role: 'monitor', under: 'types' }],
  ['calendars', { View: Calendars, role: 'read', name: 'Calendars' }],
  ['audit', { View: Audit, role: 'read', name: 'Audit log' }],
  ['cluster', { View: Cluster, role: 'monitor', name: 'Cluster' }],
  ['account', { View: Account }],
])

export function App(): JSX.Element {
  document.documentElement.dataset.theme = theme.use()
  const state = signedOut.use()
  if (!state) return <SignedIn />
  return (
    <>
      <TopBar />
      <main>
        <SignIn {...state} />
      </main>
    </>
  )
}

function SignedIn(): JSX.Element {
  const { page, query } = place.use()
  const { View, role, under = page } = PAGES.get(page) ?? { View: Missing }
  const status = useLive<StatusView>('status')
  const access = useCaller()
  const denialFor = (role: Page['role']): string | null =>
    access && role ? denialOf(access, { role, type: SOME_TYPE }) : null
  const denial = denialFor(role)
  const since = disconnectedSince.use()
  const main = useRef<HTMLElement>(null)
  // As after following a link between real pages, the keyboard starts from the new content.
  useLayoutEffect(() => {
    const isSearching = main.current?.querySelector('[role=search]')?.contains(document.activeElement)
    if (!isSearching) main.current?.focus({ preventScroll: true })
    scrollTo(0, 0)
  }, [page, query.id, query.cursor])
  const tabs = [...PAGES].filter(([, { name, role }]) => name && denialFor(role) === null)
  return (
    <>
      <TopBar status={status}>
        <nav aria-label="Main">
          {tabs.map(([tab, { name }]) => (
            <a key={tab} href={linkTo(tab)} aria-current={tab === under && 'page'}>
              {name}
            </a>
          ))}
        </nav>
      </TopBar>
      {since !== null && (
        <p class="banner" role="alert">
          Disconnected since {dateAndTime(since)}. What you see is from before then. Trying again…
        </p>
      )}
      <PauseBanner />
      <main ref={main} tabIndex={-1}>
        {denial === null ? <View key={query.id} query={query} status={status} /> : <Denied reason={denial} />}
      </main>
      <OpenDialog />
      <Toast />
    </>
  )
}

/** Keeps `caller` up to date, since a role can be changed at any time. */
function useCaller(): AccessView | null {
  const { data, failure } = useLive<AccessView>('access', REFRESH_MS.slow)
  useLayoutEffect(() => data && caller.set(data), [data])
  useLayoutEffect(() => () => caller.set(null), [])
  // Single sign-on can know a user to whom the access file gives no role.
  useLayoutEffect(() => void (failure?.isForbidden && signedOut.set({ reason: failure.message })), [failure])
  return caller.use()
}

function Denied({ reason }: { reason: string }): JSX.Element {
  return (
    <>
      <Heading title="Not for your role" />
      <Empty>
        {reason} <a href={linkTo('account')}>See what you may do.</a>
      </Empty>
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
