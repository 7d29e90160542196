// The ESLint rules that hold the structure of src/. Modules are named by their paths in src/, with no extension.
import { readFileSync, statSync } from 'node:fs'
import { join, posix, relative, sep } from 'node:path'
import { fileURLToPath } from 'node:url'
import ts from 'typescript'

const SOURCE = fileURLToPath(new URL('../../src', import.meta.url))

const isWithin = (path, folder) => path === folder || path.startsWith(`${folder}/`)
const withoutExtension = (path) => path.replace(/\.(js|tsx?)$/, '')
const moduleOf = (filename) => withoutExtension(relative(SOURCE, filename).replaceAll(sep, '/'))
const targetOf = (importer, specifier) => withoutExtension(posix.join(posix.dirname(importer), specifier))

/** `mayImport` has what each folder may import. `onlyImporter` has the one folder that may import a package. */
export function importDirection(mayImport, onlyImporter) {
  function faultOf(importer, specifier) {
    if (!specifier.startsWith('.')) {
      const [, folder] = Object.entries(onlyImporter).find(([name]) => isWithin(specifier, name)) ?? []
      return folder && !isWithin(importer, folder) ? `Only ${folder} imports it.` : null
    }
    const [folder] = Object.keys(mayImport)
      .filter((folder) => isWithin(importer, folder))
      .sort((left, right) => right.length - left.length)
    const target = targetOf(importer, specifier)
    if (!folder || [folder, ...mayImport[folder]].some((allowed) => isWithin(target, allowed))) return null
    return `${folder} may import only: ${mayImport[folder].join(', ') || 'itself'}.`
  }

  return {
    create: (context) => ({
      'ImportDeclaration, ExportAllDeclaration, ExportNamedDeclaration[source]'({ source }) {
        const message = faultOf(moduleOf(context.filename), source.value)
        if (message) context.report({ node: source, message })
      },
    }),
  }
}

/** Every kind of relative import counts: of types, re-exports, `import()` and `require()`. */
function importsIn(importer, text) {
  return ts
    .preProcessFile(text, true, true)
    .importedFiles.filter(({ fileName }) => fileName.startsWith('.'))
    .map(({ fileName, pos }) => ({ target: targetOf(importer, fileName), pos }))
}

/** By module. An editor keeps the linter running, so a file is read again once it has changed. */
const scanned = new Map()

function importsOnDisk(module) {
  for (const ending of ['.ts', '.tsx', '/index.ts']) {
    const file = join(SOURCE, module + ending)
    const mtimeMs = statSync(file, { throwIfNoEntry: false })?.mtimeMs
    if (mtimeMs === undefined) continue
    if (scanned.get(module)?.mtimeMs !== mtimeMs) {
      scanned.set(module, { mtimeMs, imports: importsIn(moduleOf(file), readFileSync(file, 'utf8')) })
    }
    return scanned.get(module).imports
  }
  return []
}

/** The shortest chain of imports from a module back to itself, and where in its text that chain begins. */
function findCycle(start, text) {
  const paths = new Map(importsIn(start, text).map(({ target, pos }) => [target, { pos, chain: [start, target] }]))
  // Iterating over a Map also visits what is added meanwhile, which makes this a breadth-first search.
  for (const [module, { pos, chain }] of paths) {
    if (module === start || `${module}/index` === start) return { pos, chain }
    for (const { target } of importsOnDisk(module)) {
      if (!paths.has(target)) paths.set(target, { pos, chain: [...chain, target] })
    }
  }
  return null
}

/** Unlike `no-cycle` of eslint-plugin-import, this counts imports of types: a reader has to follow those too. */
export const noImportCycle = {
  create: (context) => ({
    Program() {
      const { filename, sourceCode } = context
      const cycle = findCycle(moduleOf(filename), sourceCode.text)
      if (!cycle) return
      const message = `These imports go in a circle: ${cycle.chain.join(' → ')}.`
      context.report({ loc: sourceCode.getLocFromIndex(cycle.pos), message })
    },
  }),
}
