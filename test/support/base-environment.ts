import { AsyncLocalStorage } from 'node:async_hooks'
import { TestEnvironment } from 'jest-environment-node'

/**
 * Jest makes an AsyncLocalStorage for each test file. Before Node 24, each one slows every promise until it is disabled,
 * so the later files of a Jest worker would run several times slower. This disables those that a file has used.
 */
export default class extends TestEnvironment {
  #storages = new Set()
  #originalRun = AsyncLocalStorage.prototype.run

  async setup() {
    await super.setup()
    const [storages, originalRun] = [this.#storages, this.#originalRun]
    AsyncLocalStorage.prototype.run = function (...args) {
      storages.add(this)
      return originalRun.apply(this, args)
    }
  }

  async teardown() {
    AsyncLocalStorage.prototype.run = this.#originalRun
    for (const storage of this.#storages) storage.disable()
    await super.teardown()
  }
}
