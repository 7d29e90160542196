import { packagePath } from '../../src/support/package-files'
import { Child } from './child'

export const CLI = packagePath('dist/cli/main.js')

/** The `duewheel` command, as a real process. */
export class CliProcess extends Child {
  constructor(args, options) {
    // Reading a machine's extra certificates is a fifth of the cost of a short command, and the tests stay on loopback.
    super(process.execPath, [CLI, ...args], { ...options, env: { NODE_EXTRA_CA_CERTS: undefined, ...options?.env } })
  }
}

/** Starts commands that talk to that server, and that end with the deployment. */
export const cliFor =
  (deployment, { url }) =>
  (args, input) =>
    deployment.adopt(new CliProcess(args, { env: { DUEWHEEL_URL: url, TZ: 'UTC' }, input }))
