// The handler that every system runs, in its worker's process. It only notes how late it started.

const SEND_INTERVAL_MS = 20

let pairs = []

function send() {
  process.send(pairs)
  pairs = []
}

function handle({ index, due }) {
  if (pairs.push(index, Date.now() - due) === 2) setTimeout(send, SEND_INTERVAL_MS)
}

module.exports = { handle }
