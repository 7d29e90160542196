import type { OnReadOpts } from 'node:net'

export const SIZE_BYTES = 4
/** Larger than any response that we ask for. A larger size means that the peer is not speaking Kafka's protocol. */
const FRAME_BYTES_MAX = 128 * 1024 * 1024

/** All sockets can share this buffer, since each read is processed before the next begins. */
const readBuffer = Buffer.allocUnsafeSlow(16 * 1024)

/**
 * Splits what a socket receives into Kafka's frames, each including its size prefix. Except for its start, a large
 * frame is read directly into its final buffer: a stream would allocate and copy it three times.
 */
export function readFrames(onFrame: (frame: Buffer) => void, onError: (error: Error) => void): OnReadOpts {
  const size = Buffer.alloc(SIZE_BYTES)
  /** What is being filled: the size, and then the frame. */
  let target = size
  let filled = 0

  /** Returns false if nothing more can be read. */
  const advance = (count: number): boolean => {
    filled += count
    if (target === size && filled === SIZE_BYTES) {
      const length = size.readUInt32BE()
      if (length > FRAME_BYTES_MAX) {
        onError(new Error('its answer is not Kafka’s: check the port, and whether it needs TLS'))
        return false
      }
      target = Buffer.allocUnsafe(SIZE_BYTES + length)
      size.copy(target)
    }
    if (filled === target.length) {
      const frame = target
      target = size
      filled = 0
      onFrame(frame)
    }
    return true
  }

  return {
    buffer: () => (target === size ? readBuffer : target.subarray(filled)),
    callback(count, buffer) {
      if (buffer !== readBuffer) return advance(count)
      for (let at = 0; at < count;) {
        const copied = readBuffer.copy(target, filled, at, count)
        at += copied
        if (!advance(copied)) return false
      }
      return true
    },
  }
}
