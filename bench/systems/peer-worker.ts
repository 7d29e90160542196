import { handle } from '../harness/handle'

const [name, port] = process.argv.slice(2)

require(`./${name}`)
  .default.work(Number(port), handle)
  .then(() => process.send('ready'))
