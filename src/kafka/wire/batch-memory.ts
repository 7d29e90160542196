// Batches are encoded into buffers that are used again. In a burst, new ones would cost page faults, and make V8
// collect the whole heap after each 64 MB of them.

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

/** Call it only when no socket can still be sending the batch. One that is never released is merely collected. */
export function releaseBatch(batch: Buffer): void {
  const buffer = lent.get(batch)
  lent.delete(batch)
  if (buffer?.length === BUFFER_BYTES && spares.length < SPARE_COUNT_MAX) spares.push(buffer)
}
