import { sleep } from '../support/clock'
import { newToken, sha256Of } from './caller'

const PREFIX = 'dw-server-'
/** Servers hear of a rebalance's outcome a moment apart, and a new one may call another in between. */
const LATE_NEWS = { tries: 20, eachMs: 50 }

/**
 * How servers know each other. Each makes up a token when it starts, and gives the token's hash to the others through
 * their Kafka group. So there is no secret to share or to replace, and no user's token can pass for a server's.
 */
export class ServerTokens {
  readonly own = newToken(PREFIX)
  readonly ownHash = sha256Of(this.own)
  /** Of the group's members, as of the last rebalance. */
  hashes: readonly string[] = []

  async has(token: string): Promise<boolean> {
    if (!token.startsWith(PREFIX)) return false
    const hash = sha256Of(token)
    for (let tries = 0; tries < LATE_NEWS.tries && !this.hashes.includes(hash); tries++) await sleep(LATE_NEWS.eachMs)
    return this.hashes.includes(hash)
  }
}
