import { join } from 'node:path'
import ts from 'typescript'
import { exports as entries, bin, engines } from '../../package.json'

const ROOT = join(__dirname, '../..')
const DEPTH_MAX = 4

/** The package's exports as lines: each member, parameter and choice of a union has its own. See surface.ts. */
export function* exportFacts() {
  yield `package has the command ${Object.keys(bin)} and runs on Node ${engines.node}`
  const typed = Object.entries(entries).filter(([, entry]) => entry?.types)
  const program = ts.createProgram(
    typed.map(([, { types }]) => join(ROOT, types)),
    { strict: true, module: ts.ModuleKind.Node16, skipLibCheck: true, types: ['node'] },
  )
  const checker = program.getTypeChecker()
  const isOurs = (symbol) => symbol?.declarations?.[0]?.getSourceFile().fileName.startsWith(join(ROOT, 'dist'))
  const isOptional = ({ flags }) => flags & ts.SymbolFlags.Optional
  const isPublic = ({ declarations: [first] = [], name }) =>
    !name.startsWith('__@') &&
    !(first && ts.getCombinedModifierFlags(first) & ts.ModifierFlags.NonPublicAccessibilityModifier)
  const exported = typed.flatMap(([, { types }]) =>
    checker.getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(join(ROOT, types)))),
  )
  const symbols = exported.map((symbol) => checker.getAliasedSymbol(symbol))

  function* signatureFacts(path, signature, depth) {
    yield `${path} demands ${signature.minArgumentCount} arguments`
    for (const [index, parameter] of signature.parameters.entries()) {
      yield* typeFacts(`${path}(${index})`, checker.getTypeOfSymbol(parameter), depth)
    }
    yield* typeFacts(`${path}()`, signature.getReturnType(), depth)
  }

  function* typeFacts(path, type, depth) {
    const named = [type.aliasSymbol, type.symbol].find((symbol) => symbols.includes(symbol))
    if (depth > 0 && named) return yield `${path}: ${named.name}`
    if (type.isUnion()) {
      for (const part of type.types) yield* typeFacts(path, part, depth || 1)
    } else if (checker.getTypeArguments(type).length > 0 && !isOurs(type.symbol)) {
      yield* typeFacts(`${path}<${type.symbol?.name ?? 'Tuple'}>`, checker.getTypeArguments(type)[0], depth)
    } else if (type.isIntersection() && type.types.some(({ flags }) => flags & ts.TypeFlags.String)) {
      // A job's type is a `keyof Jobs & string`, whose members are only those of every string.
      yield `${path}: string`
    } else if (
      depth < DEPTH_MAX &&
      type.flags & (ts.TypeFlags.Object | ts.TypeFlags.Intersection) &&
      (type.isIntersection() || isOurs(type.symbol) || type.aliasSymbol)
    ) {
      yield* memberFacts(path, type, depth + 1)
    } else {
      yield `${path}: ${checker.typeToString(type)}`
    }
  }

  function* memberFacts(path, type, depth) {
    const members = type.getProperties().filter(isPublic)
    // Whatever has an optional member is taken to be an input.
    if (members.some(isOptional)) {
      yield `${path} demands [${members
        .filter((member) => !isOptional(member))
        .map(({ name }) => name)
        .sort()}]`
    }
    for (const signature of type.getCallSignatures()) yield* signatureFacts(path, signature, depth)
    for (const member of members) yield* typeFacts(`${path}.${member.name}`, checker.getTypeOfSymbol(member), depth)
  }

  for (const entry of Object.keys(entries).filter((entry) => entries[entry])) yield `package exports ${entry}`
  for (const [entry, { default: file }] of typed) {
    for (const name of Object.keys(require(join(ROOT, file)))) yield `package exports ${name} from ${entry}`
  }
  for (const symbol of symbols) {
    const path = `library ${symbol.name}`
    const value = symbol.flags & ts.SymbolFlags.Value && checker.getTypeOfSymbol(symbol)
    yield path
    for (const signature of value ? [...value.getCallSignatures(), ...value.getConstructSignatures()] : []) {
      yield* signatureFacts(path, signature, 1)
    }
    if (symbol.flags & ts.SymbolFlags.Type) yield* typeFacts(path, checker.getDeclaredTypeOfSymbol(symbol), 0)
  }
}
