/** How long a request waits for a shard. */
export const WAIT_MS = 5000
/** How long a request waits for another server, which may itself wait for a shard more than once. */
export const PEER_TIMEOUT_MS = 20_000
