const { writeFileSync } = require('node:fs')
const { RECORD, recorded, surface } = require('./surface')

// It only adds. A line is taken out by hand, by someone who has made sure that no program can tell.
writeFileSync(RECORD, `${[...new Set([...recorded(), ...surface()])].sort().join('\n')}\n`)
