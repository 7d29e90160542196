import type { DispatchedRun } from './queued-runs'
import type { LeaseRow } from './rows'

const LEASES_PER_PAGE = 500
/** Once no more than this share of a page's leases is left, they move to a new page. */
const LIVE_SHARE_MIN = 1 / 4

interface Page {
  id: number
  /** Those whose `page` is no longer this one have ended or moved. */
  leases: PagedLease[]
  liveCount: number
}

export interface PagedLease extends LeaseRow {
  page: Page | null
  /** Null after a takeover, until the job's head has shown that the attempt has not ended. */
  run: DispatchedRun | null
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
  /** The stored pages that may name attempts which have ended. */
  private readonly stale = new Set<Page>()
  /** Those that this step deletes. */
  private readonly worn = new Set<Page>()

  constructor(private readonly nextSequence: () => number) {}

  restore(id: number, leases: PagedLease[]): void {
    this.stale.add(newPage(id, leases))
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
    this.stale.add(page)
    if (--page.liveCount <= page.leases.length * LIVE_SHARE_MIN) this.worn.add(page)
  }

  /** Has the pages that name these jobs rewritten. Returns the jobs' leases there, which must be dropped. */
  erase(jobIds: ReadonlySet<string>): PagedLease[] {
    return [...this.stale].flatMap((page) => {
      const named = page.leases.filter(({ jobId }) => jobIds.has(jobId))
      if (named.length > 0) this.worn.add(page)
      return named
    })
  }

  drainChanges(): LeasePageChanges {
    const changes: LeasePageChanges = new Map()
    for (const page of this.worn) {
      for (const lease of liveLeasesOf(page)) this.store(lease)
      this.stale.delete(page)
      changes.set(page.id, null)
    }
    this.worn.clear()

    // A lease that begins and ends in one step is never written.
    const leases = liveLeasesOf(this.unsaved)
    this.unsaved = newPage(0, [])
    for (let start = 0; start < leases.length; start += LEASES_PER_PAGE) {
      const page = newPage(this.nextSequence(), leases.slice(start, start + LEASES_PER_PAGE))
      if (page.leases.some(({ run }) => !run)) this.stale.add(page)
      changes.set(page.id, page.leases)
    }
    return changes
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
