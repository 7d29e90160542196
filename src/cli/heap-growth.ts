import { getHeapSpaceStatistics, setFlagsFromString } from 'node:v8'

const LARGE_OBJECTS_BYTES = 16 * 1024 * 1024
const CHECK_INTERVAL_MS = 100

/**
 * V8 lets the heap grow to four times the live data, which with large payloads means hundreds of megabytes of garbage.
 * So once the heap holds large payloads, V8 is told to collect sooner. This is not done from the start, because it
 * doubles the number of full collections in a burst of small jobs.
 */
export function limitHeapGrowthForLargePayloads(): void {
  const timer = setInterval(() => {
    const space = getHeapSpaceStatistics().find(({ space_name }) => space_name === 'large_object_space')!
    if (space.space_used_size < LARGE_OBJECTS_BYTES) return
    setFlagsFromString('--heap-growing-percent=50')
    clearInterval(timer)
  }, CHECK_INTERVAL_MS).unref()
}
