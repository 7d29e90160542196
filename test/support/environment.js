const { TestEnvironment } = require('jest-environment-node')

/** kafkajs requires files whenever it connects, which jest forbids between tests. So it is loaded outside the sandbox. */
module.exports = class extends TestEnvironment {
  async setup() {
    await super.setup()
    this.global.unsandboxedKafkajs = require('kafkajs')
  }
}
