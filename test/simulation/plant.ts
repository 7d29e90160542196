import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { simulate } from './simulate'

const SEEDS_FILE = join(__dirname, 'planted-bugs.json')
const SEARCHED_SEEDS = Array.from({ length: 1500 }, (_, seed) => seed)
const SEARCH_TIMEOUT_MS = 900_000

/** The seed that last caught each bug, by the bug's name. */
const remembered = JSON.parse(readFileSync(SEEDS_FILE, 'utf8'))
const caughtBy = {}
const soundSeeds = new Set()
const names = []

async function findSeed(candidates, rule) {
  for (const seed of new Set(candidates)) {
    const { findings } = await simulate(seed)
    if (findings.some((finding) => rule.test(finding))) return seed
  }
  throw new Error(`no seed has a finding that matches ${rule}`)
}

/**
 * A test that the simulator catches the bug that `plant` mocks in, with a finding that matches `rule`, on a seed that
 * has no findings without the bug. `suits` narrows the search to the seeds whose workload can show it.
 */
export function plantedBug(name, { rule = /./, suits = () => true }, plant) {
  names.push(name)
  const catchIt = async () => {
    plant()
    // Seeds that catch other bugs come before the rest, since each distinct seed must also run without a bug.
    const candidates = [remembered[name] ?? [], ...soundSeeds, ...SEARCHED_SEEDS].flat().filter(suits)
    const seed = await findSeed(candidates, rule).finally(() => jest.restoreAllMocks())
    if (!soundSeeds.has(seed)) {
      expect({ seed, findings: (await simulate(seed)).findings }).toEqual({ seed, findings: [] })
    }
    soundSeeds.add(seed)
    caughtBy[name] = seed
  }
  test(name, catchIt, SEARCH_TIMEOUT_MS)
}

// A change to the workload or to the shard's timing moves the seeds. That costs a search, but is no fault.
afterAll(() => {
  const moved = Object.keys(caughtBy).filter((name) => caughtBy[name] !== remembered[name])
  if (process.env.RECORD_SEEDS) {
    const seeds = Object.fromEntries(names.map((name) => [name, caughtBy[name] ?? remembered[name]]))
    writeFileSync(SEEDS_FILE, `${JSON.stringify(seeds, null, 2)}\n`)
  } else if (moved.length > 0) {
    console.warn(`These bugs needed a search for a seed. "npm run seeds" records what it finds.\n${moved.join('\n')}`)
  }
})
