import { spawnSync } from 'node:child_process'
import { join } from 'node:path'

/** What the import rules say about a file of src/, if this were all of its text. */
function faultsOf(file, text) {
  const eslint = join(require.resolve('eslint/package.json'), '../bin/eslint.js')
  const args = [eslint, '--format', 'json', '--stdin', '--stdin-filename', file]
  const { stdout } = spawnSync(process.execPath, args, { cwd: join(__dirname, '../..'), input: text })
  const [{ messages }] = JSON.parse(stdout.toString())
  return messages.filter(({ ruleId }) => ruleId?.startsWith('duewheel/')).map(({ message }) => message)
}

test("the linter refuses a circle of imports and an import from a shard's higher layer, even of types", () => {
  expect(faultsOf('src/shard/queries/activity.ts', "import type { Term } from '../driver/term'")).toEqual([
    expect.stringMatching(/circle: shard\/queries\/activity → shard\/driver\/term → shard\/queries\/activity\./),
    expect.stringMatching(/^shard\/queries may import only/),
  ])
})
