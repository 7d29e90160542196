import { writeFileSync } from 'node:fs'
import { RECORD, recorded, surface } from './surface'

// It only adds. A line is taken out by hand, by someone who has made sure that no program can tell.
void surface().then((facts) => writeFileSync(RECORD, `${[...new Set([...recorded(), ...facts])].sort().join('\n')}\n`))
