const { work } = require('../support/handlers')

/** A worker that exits by itself fails the chaos run. */
function workWhenDue(job) {
  // The checker reads these lines from the worker's log.
  console.error(`started ${JSON.stringify({ job_id: job.jobId, scheduled_time: +job.scheduledTime, at: Date.now() })}`)
  if (Date.now() >= job.scheduledTime) return work(job)
  console.error(`${job.jobId} was started before it was due`)
  process.exit(1)
}

module.exports = { work: workWhenDue, early: workWhenDue, quiet: workWhenDue, ordered: workWhenDue }
