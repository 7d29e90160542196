const { parseArgs } = require('node:util')
const { Rig } = require('./rig')
const SCENARIOS = require('./scenarios')

const USAGE = `usage: npm run bench -- <${Object.keys(SCENARIOS).join('|')}> [--jobs N] [--concurrency 2000] [--profile DIR]`

async function main() {
  const { positionals, values } = parseArgs({
    allowPositionals: true,
    options: {
      jobs: { type: 'string' },
      concurrency: { type: 'string', default: '2000' },
      profile: { type: 'string' },
    },
  })
  const [jobs, concurrency] = [values.jobs, values.concurrency].map((text) => text && Number(text))
  const isCount = (number = 1) => Number.isInteger(number) && number > 0
  if (!Object.hasOwn(SCENARIOS, positionals[0]) || !isCount(jobs) || !isCount(concurrency)) throw new Error(USAGE)

  const rig = await new Rig().start(values.profile)
  console.log(`Node ${process.versions.node}`)
  await SCENARIOS[positionals[0]](rig, { jobs, concurrency })
  await rig.kafka.kill()
}

main().catch((error) => {
  console.error(error.message)
  process.exit(1)
})
