import { scaledInTests } from '../support/test-time-scale'

/** An attempt is given up on once this long has passed with no heartbeat. */
export const LEASE_MS = scaledInTests(15_000)
