import { join } from 'node:path'
import ts from 'typescript'
import { bin, engines, exports as entries } from '../../../package.json'
import { packagePath } from '../../../src/support/package-files'
import { fact } from './record'

const GENERIC_EXPORTS = join(__dirname, 'generic-exports.d.ts')
const DEPTH_MAX = 6

const typedEntries = Object.entries(entries).filter(([, entry]) => entry?.types)
const program = ts.createProgram([GENERIC_EXPORTS, ...typedEntries.map(([, { types }]) => packagePath(types))], {
  strict: true,
  module: ts.ModuleKind.Node16,
  skipLibCheck: true,
  types: ['node'],
})
const checker = program.getTypeChecker()

const exportsOf = (path) => checker.getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(path)))
const isOptional = ({ flags }) => flags & ts.SymbolFlags.Optional
/** A member that a mapped type has made has no declaration. */
const isOurs = ({ declarations = [] }) =>
  declarations.every((node) => node.getSourceFile().fileName.startsWith(packagePath('dist')))
const isPublic = ({ declarations = [], name }) =>
  !name.startsWith('__@') &&
  !declarations.some((node) => ts.getCombinedModifierFlags(node) & ts.ModifierFlags.NonPublicAccessibilityModifier)
const isObject = (type) => (type.isIntersection() ? type.types.every(isObject) : type.flags & ts.TypeFlags.Object)
const membersOf = (type) => (kindOf(type) === 'object' ? type.getProperties().filter(isOurs).filter(isPublic) : [])

/** The choices of a union, with each type parameter replaced by its constraint. */
function choicesOf(type) {
  const resolved = checker.getBaseConstraintOfType(type) ?? type
  return resolved.isUnion() ? resolved.types : [resolved]
}

/** What a value is at run time. The names of our types are left out: a program need not mention them. */
function kindOf(type) {
  if (type.isIntersection()) return isObject(type) ? 'object' : kindOf(type.types.find((part) => !isObject(part)))
  if (type.flags & ts.TypeFlags.Instantiable) return 'unknown'
  if (!isObject(type)) return checker.typeToString(checker.getBaseTypeOfLiteralType(type))
  if (type.getCallSignatures().length > 0) return 'function'
  if (checker.isArrayLikeType(type)) return 'array'
  return type.symbol && !isOurs(type.symbol) && !type.symbol.name.startsWith('__') ? type.symbol.name : 'object'
}

/** The facts of one member, parameter or return value, and of all that is inside it. */
function* partFacts(subject, name, type, walk) {
  const choices = choicesOf(type)
  const open = walk.isInput ? choices.filter((choice) => !choice.isStringLiteral()) : choices
  const kinds = [...new Set(open.map(kindOf))].sort()
  const defined = kinds.filter((kind) => kind !== 'undefined')
  // An input may come to take more kinds of value. An output may not come to have more.
  const values = walk.isInput ? defined : [defined.join('/') + (kinds.includes('undefined') ? '?' : '')]
  const literals = choices.filter((choice) => choice.isStringLiteral() && walk.isShown(choice.value))
  for (const value of [...values, ...literals.map(({ value }) => `"${value}"`)]) yield fact(subject, name, value)
  yield* innerFacts(name.startsWith('(') ? subject + name : `${subject}.${name}`, type, walk)
}

function* innerFacts(subject, type, outer) {
  if (outer.depth === DEPTH_MAX) return
  const walk = { ...outer, depth: outer.depth + 1 }
  for (const choice of choicesOf(type)) {
    for (const signature of choice.getCallSignatures()) {
      yield* parameterFacts(subject, signature, walk)
      yield* partFacts(subject, '()', signature.getReturnType(), walk)
    }
    const members = membersOf(choice)
    if (walk.isInput && members.length > 0) {
      const demanded = members.filter((member) => !isOptional(member)).map(({ name }) => name)
      yield fact(subject, '(demands)', demanded.sort())
    }
    for (const member of members.filter(({ name }) => walk.isShown(name))) {
      yield* partFacts(subject, member.name, checker.getTypeOfSymbol(member), walk)
    }
    // An array, a promise, an iterator or a record stands for its items.
    const [item = choice.getStringIndexType()] =
      members.length === 0 && choice.target ? checker.getTypeArguments(choice) : []
    if (item) yield* innerFacts(subject, item, walk)
  }
}

/** What we pass to a program's callback is an output, so parameters go the other way than their function. */
function* parameterFacts(subject, signature, walk) {
  const reversed = { ...walk, isInput: !walk.isInput }
  if (reversed.isInput) yield fact(subject, '(demands)', signature.minArgumentCount)
  for (const [index, parameter] of signature.parameters.entries()) {
    yield* partFacts(subject, `(${index})`, checker.getTypeOfSymbol(parameter), reversed)
  }
}

/** The package's exports, and what can be reached from them. */
export function* libraryFacts(isShown) {
  const walk = { isShown, isInput: false, depth: 0 }
  const instances = checker.getDeclaredTypeOfSymbol(exportsOf(GENERIC_EXPORTS)[0])
  const instanceOf = (name) => instances.getProperty(name) && checker.getTypeOfSymbol(instances.getProperty(name))

  yield fact('package', 'bin', Object.keys(bin))
  yield fact('package', 'node', engines.node)
  for (const [entry, target] of Object.entries(entries)) if (target) yield fact('package', 'exports', entry)
  yield* innerFacts('handler', instanceOf('handler'), { ...walk, isInput: true })

  for (const [entry, { types, default: file }] of typedEntries) {
    const values = require(packagePath(file))
    for (const exported of exportsOf(packagePath(types)).filter(({ name }) => isShown(name))) {
      const { name } = exported
      yield fact(join('package duewheel', entry), name, name in values ? 'value' : 'type')
      if (!(name in values)) continue
      const type = checker.getTypeOfSymbol(checker.getAliasedSymbol(exported))
      if (type.getCallSignatures().length > 0) yield* innerFacts(name, type, walk)
      for (const signature of type.getConstructSignatures()) {
        yield* parameterFacts(`new ${name}`, signature, walk)
        yield* innerFacts(name, instanceOf(name) ?? signature.getReturnType(), walk)
      }
    }
  }
}
