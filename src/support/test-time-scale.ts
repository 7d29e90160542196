/** Not for users. Our tests set it for a worker process, so that they need not wait out a whole lease or session. */
const SCALE = Number(process.env.DUEWHEEL_TEST_TIME_SCALE) || 1

/** Returns the duration as it is, except in a test that has shortened such waits. */
export function scaledInTests(durationMs: number): number {
  return Math.round(durationMs * SCALE)
}
