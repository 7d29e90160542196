import { mkdirSync, readFileSync, symlinkSync } from 'node:fs'
import { delimiter, join } from 'node:path'
import { packagePath } from '../../src/support/package-files'
import { Child } from './child'
import { CLI } from './cli-process'

/** The shell commands under one heading of the manual, which a test must run in their order, and all of them. */
export class Runbook {
  constructor(page, heading, directory, deployment) {
    const sections = readFileSync(packagePath(`docs/${page}`), 'utf8').split(/^#+ /m)
    const section = sections.find((text) => text.startsWith(`${heading}\n`))
    this.left = Array.from(section.matchAll(/```sh\n([^]*?) *```/g), ([, block]) => block.trim().split(/\n */)).flat()
    Object.assign(this, { directory, deployment })
    if (mkdirSync(join(directory, 'bin'), { recursive: true })) symlinkSync(CLI, join(directory, 'bin/duewheel'))
  }

  /** Starts the next command. `env` is what the reader has set in their shell. */
  next(env) {
    const PATH = join(this.directory, 'bin') + delimiter + process.env.PATH
    // With `exec`, a signal reaches the command and not its shell.
    const line = this.left.shift().replace(/^(?!.*\|)/, 'exec ')
    const options = { cwd: this.directory, env: { PATH, TZ: 'UTC', ...env } }
    return this.deployment.adopt(new Child('bash', ['-o', 'pipefail', '-c', line], options))
  }
}
