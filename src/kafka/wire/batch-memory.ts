// Batches are encoded into pooled buffers. In a burst, new buffers would cause page faults, and make V8 collect the
// whole heap after every 64 MB.

const BUFFER_BYTES = 1024 * 1024
const SPARE_COUNT_MAX = 32
/** A smaller batch is copied out, so that it does not hold a whole buffer. */
const KEEP_BYTES_MIN = 64 * 1024

const spares: Buffer[] = []
const lent = new WeakMap<Buffer, Buffer>()

/** Lends a buffer of at least `bytesMin` to `fill`, which returns how much of it the batch takes. */
export function allocateBatch(bytesMin: number, fill: (buffer: Buffer) => number): Buffer {
  const buffer = (bytesMin <= BUFFER_BYTES && spares.pop()) || Buffer.allocUnsafeSlow(Math.max(bytesMin, BUFFER_BYTES))
  const batch = buffer.subarray(0, fill(buffer))
  lent.set(batch, buffer)
  if (batch.length >= KEEP_BYTES_MIN) return batch
  const copy = Buffer.from(batch)
  releaseBatch(batch)
  return copy
}

/**
 * Returns the batch's buffer to the pool. Call this only when no socket can still be sending the batch. A batch that is
 * never released is simply garbage collected.
 */
export function releaseBatch(batch: Buffer): void {
  const buffer = lent.get(batch)
  lent.delete(batch)
  if (buffer?.length === BUFFER_BYTES && spares.length < SPARE_COUNT_MAX) spares.push(buffer)
}
