import { LIMITS } from '../../model/limits'
import { MINUTE_MS } from '../../model/time/duration'
import { DamagedStore, type RowWrite, type Store } from '../../store/store'
import type { Receipt } from '../core/job/context'
import { RECEIPT_QUEUE_KEY, receiptKey, receiptPageKey } from './keys'
import { RECEIPT, RECEIPT_PAGE, RECEIPT_QUEUE, type ReceiptQueue } from './values'

const KEYS_PER_PAGE = 100
const PRUNED_PAGES_PER_STEP = 20
/** Expiry is rounded up to this, so that an idle shard does not commit for each page. */
const EXPIRY_STEP_MS = 10 * MINUTE_MS

/** A shard's stored receipts, bounded in age and in number. Steps must not overlap. */
export class ReceiptTable {
  private constructor(
    private readonly store: Store,
    private queue: ReceiptQueue | null,
  ) {}

  static async open(store: Store): Promise<ReceiptTable> {
    const [value] = await store.getMany([RECEIPT_QUEUE_KEY])
    return new ReceiptTable(store, value ? RECEIPT_QUEUE.decode(RECEIPT_QUEUE_KEY, value) : null)
  }

  get pruneAt(): number {
    return this.queue?.pruneAt ?? Infinity
  }

  get isEmpty(): boolean {
    return this.queue === null
  }

  /** The rows that add these receipts and delete the oldest, which the caller must store, or else drop this object. */
  async rowsFor(receipts: ReadonlyMap<string, Receipt | null>, now: number): Promise<RowWrite[]> {
    if (receipts.size === 0 && now < this.pruneAt) return []
    const expiresAt = Math.ceil((now + LIMITS.receiptMs) / EXPIRY_STEP_MS) * EXPIRY_STEP_MS
    const queue = this.queue ?? { count: 0, firstPage: 0, nextPage: 0, pruneAt: expiresAt }
    // Pruning at least as many pages as are added keeps a flood of commands from outrunning it.
    const pagesMax = PRUNED_PAGES_PER_STEP + Math.ceil(receipts.size / KEYS_PER_PAGE)
    const rows = queue.pruneAt <= now ? await this.prune(queue, now, pagesMax) : []

    const added = Array.from(receipts, ([name, receipt]) => RECEIPT.row(receiptKey(name), receipt))
    for (let start = 0; start < added.length; start += KEYS_PER_PAGE) {
      const page = added.slice(start, start + KEYS_PER_PAGE)
      const keys = page.map(({ key }) => key)
      rows.push(...page, RECEIPT_PAGE.row(receiptPageKey(queue.nextPage++), { keys, expiresAt }))
    }
    queue.count += added.length
    if (queue.count > LIMITS.receipts) queue.pruneAt = 0
    this.queue = queue.count > 0 ? queue : null
    rows.push(RECEIPT_QUEUE.row(RECEIPT_QUEUE_KEY, this.queue))
    return rows
  }

  private async prune(queue: ReceiptQueue, now: number, pagesMax: number): Promise<RowWrite[]> {
    const rows: RowWrite[] = []
    const length = Math.min(queue.nextPage - queue.firstPage, pagesMax)
    const pageKeys = Array.from({ length }, (_, index) => receiptPageKey(queue.firstPage + index))
    for (const [index, value] of (await this.store.getMany(pageKeys)).entries()) {
      if (!value) throw new DamagedStore('a page of receipts is not there')
      const pageKey = pageKeys[index]!
      const { keys, expiresAt } = RECEIPT_PAGE.decode(pageKey, value)
      if (now < expiresAt && queue.count <= LIMITS.receipts) {
        queue.pruneAt = expiresAt
        break
      }
      for (const key of [pageKey, ...keys]) rows.push({ key, value: null })
      queue.firstPage++
      queue.count -= keys.length
    }
    return rows
  }
}
