const { Child } = require('./child')

const CLI = require.resolve('../../dist/cli/main')

/** The `duewheel` command, as a real process. */
class CliProcess extends Child {
  constructor(args, options) {
    super(process.execPath, [CLI, ...args], options)
  }
}

module.exports = { CliProcess }
