import { writeFileSync } from 'node:fs'
import { commandSchema } from '../../src/model/command'
import { packagePath } from '../../src/support/package-files'

const schema = { $schema: 'https://json-schema.org/draft/2020-12/schema', ...commandSchema() }
writeFileSync(packagePath('schemas/command.schema.json'), JSON.stringify(schema, null, 1))
