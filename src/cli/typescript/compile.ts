// Compiles a file and all that it imports as one program, as tsc does. A compiler that sees one file at a time cannot
// tell what an imported name is, so it gets `const enum`, exported types and decorator metadata wrong.
import { normalize } from 'node:path'
import ts from 'typescript'
import { compilerOptionsOf, followsNode, isCommonJsOnly, type Project, textOfProblem } from './tsconfig'

const { CommonJS, ESNext } = ts.ModuleKind
type Format = typeof CommonJS | typeof ESNext
const DECLARATION_FILE = /\.d\.[cm]?ts$/
/** At run time, an import must lead to code or data, and not to the declarations beside them. */
const RUNNABLE_FILES_ONLY = { noDtsResolution: true, allowJs: true, resolveJsonModule: true }

/** A compiled file. It is plain data, so that it can be sent to the thread in which Node loads ES modules. */
export interface Compiled {
  code: string
  /** A syntax error. It is thrown only if the file is loaded. */
  problem: string | undefined
  format: 'module' | 'commonjs'
  exportNames: string[]
  /** Whether the tsconfig asks for Node's own rules for modules, and not a bundler's. */
  followsNode: boolean
  configFile: string | undefined
  resolutionOptions: ts.CompilerOptions
}

/** Returns each compiled file by its path. With `asCommonJs`, even ES modules are compiled to CommonJS. */
export function compile(roots: readonly string[], project: Project, asCommonJs: boolean): Map<string, Compiled> {
  const options = compilerOptionsOf(project)
  if (roots.some((file) => file.endsWith('.jsx'))) options.allowJs = true
  const allRoots = [...roots, ...project.fileNames.filter((file) => DECLARATION_FILE.test(file))]
  const programWith = (preferred: Format): ts.Program =>
    createProgram(allRoots, options, (file) => (asCommonJs ? CommonJS : (requiredFormatOf(file, project) ?? preferred)))
  // Code that is written for a bundler may use either `__dirname` or `import.meta`, whatever its package says.
  let program = programWith(CommonJS)
  const cannotRun = (source: ts.SourceFile): boolean => source.impliedNodeFormat === CommonJS && needsEsModule(source)
  if (!asCommonJs && sourcesOf(program).some(cannotRun)) program = programWith(ESNext)

  const resolutionOptions = { ...options, ...RUNNABLE_FILES_ONLY }
  // `outDir` has led imports like "#name" back to their sources. From here on, it would only mislead the source maps.
  options.outDir = undefined

  const checker = program.getTypeChecker()
  const compiled = new Map<string, Compiled>()
  for (const source of sourcesOf(program)) {
    let code = ''
    program.emit(source, (_, text) => (code = text))
    const [problem] = program.getSyntacticDiagnostics(source)
    const module = checker.getSymbolAtLocation(source)
    compiled.set(normalize(source.fileName), {
      code,
      problem: problem && textOfProblem(problem),
      format: source.impliedNodeFormat === ESNext ? 'module' : 'commonjs',
      exportNames: module ? checker.getExportsOfModule(module).map(({ name }) => name) : [],
      followsNode: followsNode(project.options),
      configFile: project.configFile,
      resolutionOptions,
    })
  }
  return compiled
}

function createProgram(roots: string[], options: ts.CompilerOptions, formatOf: (file: string) => Format): ts.Program {
  const host = ts.createCompilerHost(options)
  return ts.createProgram(roots, options, {
    ...host,
    jsDocParsingMode: ts.JSDocParsingMode.ParseNone,
    getSourceFile(file, parsing, onError) {
      if (DECLARATION_FILE.test(file) || typeof parsing !== 'object') return host.getSourceFile(file, parsing, onError)
      return host.getSourceFile(file, { ...parsing, impliedNodeFormat: formatOf(file) }, onError)
    },
  })
}

function sourcesOf(program: ts.Program): ts.SourceFile[] {
  return program
    .getSourceFiles()
    .filter((source) => !source.isDeclarationFile && !source.fileName.endsWith('.json'))
    .filter((source) => !program.isSourceFileFromExternalLibrary(source))
}

/** Undefined if neither the file's extension, its tsconfig nor its package.json decides. */
function requiredFormatOf(file: string, { options }: Project): Format | undefined {
  if (/\.m[jt]s$/.test(file)) return ESNext
  if (/\.c[jt]s$/.test(file) || isCommonJsOnly(options)) return CommonJS
  const byPackage = ts.getImpliedNodeFormatForFile(file, undefined, ts.sys, { module: ts.ModuleKind.NodeNext })
  return byPackage === ESNext || followsNode(options) ? byPackage : undefined
}

/** Whether the code has `import.meta` or a top-level `await`, which CommonJS cannot run. */
function needsEsModule(node: ts.Node, isInFunction = false): boolean {
  if (ts.isMetaProperty(node)) return node.keywordToken === ts.SyntaxKind.ImportKeyword
  const awaits = ts.isAwaitExpression(node) || (ts.isForOfStatement(node) && node.awaitModifier !== undefined)
  if (awaits && !isInFunction) return true
  return ts.forEachChild(node, (child) => needsEsModule(child, isInFunction || ts.isFunctionLike(node))) ?? false
}

/** The file that TypeScript takes an import to mean, by `paths`, `baseUrl` and its rules for extensions. */
export function resolveImport(specifier: string, importer: string, from: Compiled): ts.ResolvedModuleFull | undefined {
  const mode = from.format === 'module' ? ESNext : CommonJS
  return ts.resolveModuleName(specifier, importer, from.resolutionOptions, ts.sys, undefined, undefined, mode)
    .resolvedModule
}
