const { parseArgs } = require('node:util')
const { burst } = require('./burst')

const SCENARIOS = { burst }
const USAGE = `usage: npm run bench -- <${Object.keys(SCENARIOS).join('|')}> [--jobs 300000] [--concurrency 2000] [--profile DIR]`

async function main() {
  const { positionals, values } = parseArgs({
    allowPositionals: true,
    options: {
      jobs: { type: 'string', default: '300000' },
      concurrency: { type: 'string', default: '2000' },
      profile: { type: 'string' },
    },
  })
  const [jobs, concurrency] = [values.jobs, values.concurrency].map(Number)
  if (
    !Object.hasOwn(SCENARIOS, positionals[0]) ||
    ![jobs, concurrency].every((count) => Number.isInteger(count) && count > 0)
  ) {
    throw new Error(USAGE)
  }
  await SCENARIOS[positionals[0]]({ jobs, concurrency, profile: values.profile })
}

main().catch((error) => {
  console.error(error.message)
  process.exit(1)
})
