/**
 * `pending`, `queued` and `running` count runs, of which a recurring job can have several. The others count jobs that
 * are stored, so a finished one counts until its retention ends.
 */
export const COUNT_NAMES = [
  'jobs',
  'pending',
  'queued',
  'running',
  'succeeded',
  'failed',
  'cancelled',
  'paused',
] as const
export type Counts = Record<(typeof COUNT_NAMES)[number], number>

export function noCounts(): Counts {
  return { jobs: 0, pending: 0, queued: 0, running: 0, succeeded: 0, failed: 0, cancelled: 0, paused: 0 }
}

/** The runs that have not ended, and the jobs that are paused. */
export function unfinishedOf({ pending, queued, running, paused }: Counts): number {
  return pending + queued + running + paused
}

/** Each name counts the `run.…` events of that name, except that `dispatched` counts `run.queued`. */
export const FLOW_NAMES = ['dispatched', 'succeeded', 'retrying', 'failed', 'cancelled', 'skipped'] as const
export type Flow = Record<(typeof FLOW_NAMES)[number], number>

export function noFlow(): Flow {
  return { dispatched: 0, succeeded: 0, retrying: 0, failed: 0, cancelled: 0, skipped: 0 }
}

export function addTo<Name extends string>(
  sum: Record<Name, number>,
  more: Record<Name, number>,
): Record<Name, number> {
  for (const name in sum) sum[name] += more[name]
  return sum
}

/** Adds up the numbers that share a key. */
export function sumByKey<Key, Name extends string>(
  entries: Iterable<readonly [Key, Record<Name, number>]>,
  sums = new Map<Key, Record<Name, number>>(),
): Map<Key, Record<Name, number>> {
  for (const [key, numbers] of entries) {
    const sum = sums.get(key)
    if (sum) addTo(sum, numbers)
    else sums.set(key, { ...numbers })
  }
  return sums
}

export const THROUGHPUT = { stepMs: 5000, stepCount: 120 }

/** The window over which lateness and each type's flow are measured. */
export const RECENT_MS = 60_000
/** Each bucket is 9% wider than the one before. */
const BUCKETS_PER_DOUBLING = 8

/** How many durations fell in each bucket. Histograms from several servers add up exactly, as percentiles would not. */
export type Histogram = Record<number, number>

export function addToHistogram(histogram: Histogram, durationMs: number, count: number): void {
  const bucket = Math.ceil(Math.log2(Math.max(durationMs, 0) + 1) * BUCKETS_PER_DOUBLING)
  histogram[bucket] = (histogram[bucket] ?? 0) + count
}

export function addHistograms(histograms: readonly Histogram[]): Histogram {
  const sum: Histogram = {}
  for (const [bucket, count] of histograms.flatMap((histogram) => Object.entries(histogram))) {
    sum[Number(bucket)] = (sum[Number(bucket)] ?? 0) + count
  }
  return sum
}

export function totalOf(histogram: Histogram): number {
  return Object.values(histogram).reduce((sum, count) => sum + count, 0)
}

/** The upper bound of the bucket that holds the percentile (`share` is 0.99 for p99). Null for an empty histogram. */
export function percentileMs(histogram: Histogram, share: number): number | null {
  let rest = totalOf(histogram) * share
  // Whole-number keys come in ascending order.
  for (const [bucket, count] of Object.entries(histogram)) {
    rest -= count
    if (rest <= 0) return Math.floor(2 ** (Number(bucket) / BUCKETS_PER_DOUBLING) - 1)
  }
  return null
}
