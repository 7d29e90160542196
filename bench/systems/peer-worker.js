const { handle } = require('../harness/handle')

const [name, port] = process.argv.slice(2)

require(`./${name}`)
  .work(Number(port), handle)
  .then(() => process.send('ready'))
