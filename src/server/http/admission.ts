import type { IncomingMessage } from 'node:http'
import { type Readable, Transform } from 'node:stream'
import { LIMITS } from '../../model/limits'
import { ByteBudget } from '../../support/byte-budget'
import type { Problem } from './answers'

// Requests and answers share a fixed amount of memory. What does not fit is refused at once, and can be sent again.

/** The memory reserved for every request, which also covers a small response. */
const REQUEST_BYTES = 32 * 1024
/** A body is held as bytes, as text, as commands and as a record batch. */
const BODY_COPIES = 4
/** Larger reservations leave a quarter of the memory free, so that they cannot lock small requests out. */
const SMALL_BYTES_MAX = 1024 * 1024

export const OVERLOADED: Problem = {
  code: 'overloaded',
  detail: 'this server has too many requests and unread answers in memory; nothing was changed, so send it again',
}

/** A body that was sent in chunks has outgrown the free memory. */
export class NoRoomForBody extends Error {}

export class Admission {
  private readonly budget = new ByteBudget(LIMITS.httpMemoryBytes)

  /**
   * Null if there is no room. `isFromServer` marks an internal request, which may use the spare memory because another
   * server has already admitted the user's request.
   */
  admit({ headers }: IncomingMessage, bodyBytesMax: number, isFromServer: boolean): Reservation | null {
    const declaredBytes = Number(headers['content-length'] ?? 0)
    // A body that is declared as too large is refused before any of it is read.
    const bodyBytes = declaredBytes <= bodyBytesMax ? declaredBytes : 0
    const reservation = new Reservation(this.budget, isFromServer ? 0 : LIMITS.httpMemoryBytes / 4)
    return reservation.resize(REQUEST_BYTES + BODY_COPIES * bodyBytes) ? reservation : null
  }
}

/** One request's share of the memory. */
export class Reservation {
  bytes = 0

  constructor(
    private readonly budget: ByteBudget,
    private readonly spareBytes: number,
  ) {}

  /** Returns false, and stays as it was, if there is no room to grow. */
  resize(bytes: number): boolean {
    if (bytes <= this.bytes) this.budget.giveBack(this.bytes - bytes)
    else if (!this.budget.tryTake(bytes - this.bytes, bytes > SMALL_BYTES_MAX ? this.spareBytes : 0)) return false
    this.bytes = bytes
    return true
  }

  /** For a body of unknown length: takes room for each chunk as it arrives. */
  growWith(body: Readable): Readable {
    const transform: Transform['_transform'] = (chunk: Buffer, _, done) => {
      if (this.resize(this.bytes + BODY_COPIES * chunk.length)) return done(null, chunk)
      // Given back at once. Otherwise bodies that grow side by side would all be refused before any had made room.
      this.resize(REQUEST_BYTES)
      done(new NoRoomForBody())
    }
    // Nothing else listens for the error if the route reads no body, or has already refused the body.
    return body.pipe(new Transform({ transform })).on('error', () => undefined)
  }
}
