// Running attempts, to and from their rows. Before format 3 each lease had a row of its own. Such a row is read as a
// page of one, whose id is the negative of the lease's sequence number.

import type { RowWrite, Store } from '../../store/store'
import type { LeaseChanges } from '../core/queue/leases'
import type { LeasePage } from '../core/queue/rows'
import { attemptLogsKey, LEASE_PAGE_RANGE, LEASE_RANGE, leaseKey, leasePageIdOf, leasePageKey } from './keys'
import { ATTEMPT_LOGS, LEASE, LEASE_PAGE } from './values'

const KNOWN_TO_HEAD = { startedAt: 0, owner: null, progress: null, hasLogs: false }

/** Oldest first. */
export async function readLeasePages(store: Store): Promise<LeasePage[]> {
  const singles = (await store.scan(...LEASE_RANGE, Infinity)).rows.map(({ key, value }) => LEASE.decode(key, value))
  const { rows } = await store.scan(...LEASE_PAGE_RANGE, Infinity)
  return [
    ...singles.map((lease) => ({ id: -lease.sequence, leases: [{ ...lease, ...KNOWN_TO_HEAD }] })),
    ...rows.map(({ key, value }) => ({ id: leasePageIdOf(key), leases: LEASE_PAGE.decode(key, value).leases })),
  ]
}

export function addLeaseRows(rows: RowWrite[], changes: LeaseChanges): void {
  for (const [id, leases] of changes.pages) {
    rows.push(LEASE_PAGE.row(id < 0 ? leaseKey(-id) : leasePageKey(id), leases && { leases }))
  }
  for (const [sequence, logs] of changes.logs) {
    rows.push(ATTEMPT_LOGS.row(attemptLogsKey(sequence), logs === null ? null : { logs }))
  }
}
