import { TestEnvironment } from 'jest-environment-node'
import kafkajs from 'kafkajs'

/** kafkajs requires files whenever it connects, which jest forbids between tests. So it is loaded outside the sandbox. */
export default class extends TestEnvironment {
  async setup() {
    await super.setup()
    this.global.unsandboxedKafkajs = kafkajs
  }
}
