export const STEADY_ID = 'steady'
const PERIOD_MS = 3000

/** A cron job that users leave alone, so that the checker knows every time at which it must run. */
export class SteadyJob {
  jobId = STEADY_ID
  periods = { [this.jobId]: PERIOD_MS }
  #watermarks = []

  constructor(world, users, type) {
    Object.assign(this, { world, type })
    users.send(this.jobId, { fields: { type, cron: '*/3 * * * * *', max_attempts: 1, timeout: '3s' } })
  }

  askWatermark(recorder) {
    const { world, jobId } = this
    const shard = world.shardOf(jobId)
    void world.owners[shard].shards?.[shard]
      ?.query(({ core }) => core.checkpoint.watermark, 5000)
      .then((watermark) => {
        const events = recorder.events.filter(({ job_id }) => job_id === jobId)
        const times = events.filter(({ event }) => event === 'run.queued').map(({ scheduled_time }) => scheduled_time)
        // A pause or pacing puts runs before the watermark.
        const wasHeld = world.hasPausedTypes || world.pacedTypes.has(this.type)
        // It says nothing of runs that were due before their job's command was applied.
        if (watermark && !wasHeld) this.#watermarks.push({ watermark, times, from: events[0]?.at ?? Infinity })
      })
  }

  *earlyWatermarks({ events, clocksDiffer }) {
    const own = events.filter(({ job_id }) => job_id === this.jobId)
    if (clocksDiffer || own.some(({ status }) => status === 'PAUSED')) return
    for (const { watermark, times, from } of this.#watermarks) {
      for (const { event, scheduled_time: time } of own) {
        if (event === 'run.queued' && time > from && time < watermark && !times.includes(time)) {
          yield `the watermark is never early: it passed ${this.jobId}@${time} before that was dispatched`
        }
      }
    }
  }
}
