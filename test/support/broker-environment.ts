import kafkajs from 'kafkajs'
import BaseEnvironment from './base-environment'

/** kafkajs requires files whenever it connects, which jest forbids between tests. So it is loaded outside the sandbox. */
export default class extends BaseEnvironment {
  async setup() {
    await super.setup()
    this.global.unsandboxedKafkajs = kafkajs
  }
}
