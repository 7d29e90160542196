const { rmSync } = require('node:fs')

module.exports = async () => {
  await globalThis.testKafka.kill()
  rmSync(process.env.TEST_DIRECTORY, { recursive: true, force: true })
}
