import { HANDLERS } from '../harness/handle'

const [name, port, handler, slots] = process.argv.slice(2)

require(`./${name}`)
  .default.work(Number(port), HANDLERS[handler], slots && Number(slots))
  .then(() => process.send('ready'))
