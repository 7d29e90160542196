import { MINUTE_MS } from '../../../model/time/duration'
import type { LeaseRow } from './rows'

const LEASES_PER_PAGE = 500
/** Once no more than this share of a page's leases is left, they move to a new page. */
const LIVE_SHARE_MIN = 1 / 4
/** A page names jobs, and a deleted job's id must not stay for as long as another job's attempt runs. */
const STALE_MAX_MS = MINUTE_MS

interface Page {
  id: number
  /** Those whose `page` is no longer this one have ended or moved. */
  leases: PagedLease[]
  liveCount: number
}

export interface PagedLease extends LeaseRow {
  page: Page | null
}

/** By the page's id. Null deletes. */
export type LeasePageChanges = Map<number, LeaseRow[] | null>

/**
 * Stores the leases that begin or change in one step together, in pages that are never changed. The invariant is that
 * each running attempt is in a stored page, and as it is now in the latest page that has it.
 *
 * An attempt that ends is left in its page, so ending it writes nothing. The shard's next owner therefore finds some
 * leases that have ended. It trusts none until it has read its job's head, and those that have ended simply lapse.
 */
export class LeasePages {
  /** It collects the leases for this step's pages. */
  private unsaved = newPage(0, [])
  private readonly shrunk = new Set<Page>()
  /** When each page first lost a lease, oldest first. */
  private readonly staleSinceMs = new Map<Page, number>()

  constructor(private readonly nextSequence: () => number) {}

  restore(id: number, leases: PagedLease[]): void {
    newPage(id, leases)
  }

  store(lease: PagedLease): void {
    if (lease.page === this.unsaved) return
    this.drop(lease)
    lease.page = this.unsaved
    this.unsaved.leases.push(lease)
  }

  drop(lease: PagedLease): void {
    const { page } = lease
    lease.page = null
    if (!page || page === this.unsaved) return
    page.liveCount--
    this.shrunk.add(page)
  }

  drainChanges(uptimeMs: number): LeasePageChanges {
    const changes: LeasePageChanges = new Map()
    for (const page of this.takeWornPages(uptimeMs)) {
      for (const lease of liveLeasesOf(page)) this.store(lease)
      this.staleSinceMs.delete(page)
      changes.set(page.id, null)
    }
    this.shrunk.clear()

    // A lease that begins and ends in one step is never written.
    const leases = liveLeasesOf(this.unsaved)
    this.unsaved = newPage(0, [])
    for (let start = 0; start < leases.length; start += LEASES_PER_PAGE) {
      const page = newPage(this.nextSequence(), leases.slice(start, start + LEASES_PER_PAGE))
      changes.set(page.id, page.leases)
    }
    return changes
  }

  private takeWornPages(uptimeMs: number): Set<Page> {
    const worn = new Set<Page>()
    for (const page of this.shrunk) {
      if (page.liveCount <= page.leases.length * LIVE_SHARE_MIN) worn.add(page)
      else if (!this.staleSinceMs.has(page)) this.staleSinceMs.set(page, uptimeMs)
    }
    for (const [page, sinceMs] of this.staleSinceMs) {
      if (uptimeMs - sinceMs < STALE_MAX_MS) break
      worn.add(page)
    }
    return worn
  }
}

function newPage(id: number, leases: PagedLease[]): Page {
  const page = { id, leases, liveCount: leases.length }
  for (const lease of leases) lease.page = page
  return page
}

function liveLeasesOf(page: Page): PagedLease[] {
  return page.leases.filter((lease) => lease.page === page)
}
