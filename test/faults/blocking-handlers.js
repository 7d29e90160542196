const { appendFileSync, existsSync } = require('node:fs')

/** Notes each start in a file. The job `blocks` keeps the thread until a second file appears. */
function noteStart({ jobId, payload: { file } }) {
  appendFileSync(file, `${jobId}\n`)
  while (jobId === 'blocks' && !existsSync(`${file}.go`)) {
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 20)
  }
}

module.exports = { single: noteStart, batched: { batch: { size: 1 }, handle: ([job]) => noteStart(job) } }
