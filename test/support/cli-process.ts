import { packagePath } from '../../src/support/package-files'
import { Child } from './child'

export const CLI = packagePath('dist/cli/main.js')

/** The `duewheel` command, as a real process. */
export class CliProcess extends Child {
  constructor(args, options) {
    super(process.execPath, [CLI, ...args], options)
  }
}
