// The work is nothing, so that the figures are the scheduler's alone.
module.exports = { bench: async () => {} }
