// Finds the tsconfig.json that governs a file, and the compiler options that follow from it.
import { dirname, normalize } from 'node:path'
import ts from 'typescript'

export interface Project {
  /** Undefined if no folder above the file has a tsconfig.json. */
  configFile: string | undefined
  /** As the tsconfig gives them. */
  options: ts.CompilerOptions
  fileNames: string[]
}

/** A newer TypeScript has options and values that this one does not know, and a tsconfig need not include any file. */
const HARMLESS_PROBLEMS = { unknownOption: 5023, unknownValue: 6046, emptyFiles: 18002, noInputs: 18003 }

/** These decide where the output goes, and not what it does. It stays in memory, and stands in for its source. */
const OUTPUT_OPTIONS: ts.CompilerOptions = {
  noCheck: true,
  noEmit: false,
  noEmitOnError: false,
  noEmitHelpers: false,
  importHelpers: false,
  emitDeclarationOnly: false,
  declaration: false,
  declarationMap: false,
  composite: false,
  incremental: false,
  outFile: undefined,
  emitBOM: false,
  sourceMap: false,
  inlineSourceMap: true,
  sourceRoot: undefined,
  mapRoot: undefined,
  rewriteRelativeImportExtensions: false,
  suppressOutputPathCheck: true,
}

export function projectOf(file: string): Project {
  const configFile = ts.findConfigFile(dirname(file), (path) => ts.sys.fileExists(path))
  if (configFile === undefined) return { configFile, options: { module: ts.ModuleKind.Preserve }, fileNames: [] }
  const nearest = readProject(configFile)
  if (nearest.fileNames.includes(file)) return nearest
  // A tsconfig may do no more than refer to others, as Vite's and Nx's do.
  const referenced = nearest.references.map((reference) => readProject(ts.resolveProjectReferencePath(reference)))
  return referenced.find(({ fileNames }) => fileNames.includes(file)) ?? nearest
}

function readProject(configFile: string): Project & { references: readonly ts.ProjectReference[] } {
  const parsed = ts.getParsedCommandLineOfConfigFile(configFile, undefined, {
    ...ts.sys,
    onUnRecoverableConfigFileDiagnostic(problem) {
      throw new Error(textOfProblem(problem))
    },
  })!
  const harmless: number[] = Object.values(HARMLESS_PROBLEMS)
  const problem = ts.getConfigFileParsingDiagnostics(parsed).find(({ code }) => !harmless.includes(code))
  if (problem) throw new Error(`${problem.file ? '' : `${configFile}: `}${textOfProblem(problem)}`)
  // TypeScript writes every path with forward slashes, even on Windows.
  const fileNames = parsed.fileNames.map(normalize)
  return { options: parsed.options, fileNames, configFile, references: parsed.projectReferences ?? [] }
}

export function textOfProblem({ file, start = 0, messageText }: ts.Diagnostic): string {
  const message = ts.flattenDiagnosticMessageText(messageText, ' ')
  return file ? `${file.fileName}:${file.getLineAndCharacterOfPosition(start).line + 1}: ${message}` : message
}

/** Whether `module` is `node16` or a later one, under which Node's own rules for modules hold. */
export function followsNode({ module = ts.ModuleKind.None }: ts.CompilerOptions): boolean {
  return module >= ts.ModuleKind.Node16 && module <= ts.ModuleKind.NodeNext
}

/** Whether `module` is `commonjs`, which is TypeScript's default for the oldest target. */
export function isCommonJsOnly({ module, target = ts.ScriptTarget.ES5 }: ts.CompilerOptions): boolean {
  return module === undefined ? target <= ts.ScriptTarget.ES5 : module < ts.ModuleKind.ES2015
}

/** Keeps what the tsconfig says that the code means, and does here what it leaves to a bundler or to a newer runtime. */
export function compilerOptionsOf({ configFile, options }: Project): ts.CompilerOptions {
  const { jsx, target } = options
  const leavesJsx = jsx === undefined || jsx === ts.JsxEmit.Preserve || jsx === ts.JsxEmit.ReactNative
  // Before ES2022, a class field with no initializer is not defined. That is so by default, except under `node16`.
  const defaultTarget = configFile && !followsNode(options) ? ts.ScriptTarget.ES2021 : ts.ScriptTarget.ES2022
  return {
    ...options,
    ...OUTPUT_OPTIONS,
    // `esnext` would leave decorators and `using` as they are, and Node cannot run them.
    target: Math.min(target ?? defaultTarget, ts.ScriptTarget.ES2022),
    jsx: leavesJsx ? (options.jsxFactory ? ts.JsxEmit.React : ts.JsxEmit.ReactJSX) : jsx,
    // By default these would be the DOM's types and all of @types, which take long to read and change no output.
    lib: options.lib ?? ['lib.es2022.d.ts'],
    types: options.types ?? [],
    // Under `nodenext` each file is emitted in a format of its own, which compile.ts picks.
    module: isCommonJsOnly(options) ? ts.ModuleKind.CommonJS : ts.ModuleKind.NodeNext,
    // This finds all that the other modes find, and asks for no file extensions.
    moduleResolution: ts.ModuleResolutionKind.Bundler,
  }
}
