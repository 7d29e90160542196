// The work is next to nothing, so that the figures are the scheduler's alone.
module.exports = { bench: ({ scheduledTime }) => Date.now() - scheduledTime }
