const startKafka = require('../support/start-kafka')
const { installed } = require('./install')

module.exports = async () => {
  for (const install of Object.values(installed)) install()
  await startKafka()
}
