import { buf } from 'crc-32/crc32c'

/** Bundlers get this for `#crc32c` (see package.json), since they cannot bundle the faster native library. */
export function crc32c(bytes: Uint8Array): number {
  return buf(bytes) >>> 0
}
