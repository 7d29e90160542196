import { writeFileSync } from 'node:fs'
import { parseArgs } from 'node:util'
import { formatRecord, RECORD, readRecord } from './record'
import { isInManual } from './shown'
import { surface } from './surface'

async function withoutBroken(facts) {
  const present = await surface()
  for (const fact of facts) if (!present.has(fact)) console.log(`no longer promised: ${fact}`)
  return facts.filter((fact) => present.has(fact))
}

/** Adds what the manual shows to the record. With `--accept-breaks`, it takes out what no longer holds instead. */
async function main() {
  const { values } = parseArgs({ options: { 'accept-breaks': { type: 'boolean' } } })
  const promised = readRecord()
  const facts = values['accept-breaks'] ? await withoutBroken(promised) : [...promised, ...(await surface(isInManual))]
  writeFileSync(RECORD, formatRecord(facts))
}

void main()
