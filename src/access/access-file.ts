// Reads the file of --access. JSON is YAML too. No message quotes a value, since a token may have been pasted anywhere.
import { type Document, isAlias, isMap, isNode, isScalar, isSeq, LineCounter, parseDocument } from 'yaml'
import { type Grant, isTypePattern, ROLES, typesGranted } from '../model/access'
import { nearest } from '../model/field-readers'
import { LIMITS } from '../model/limits'
import { InvalidValue } from '../support/invalid-value'
import { BUILT_IN_ACTORS, type Caller } from './caller'
import { isLoopback } from './origins'

export interface AccessRules {
  /** By the SHA-256 of the token, in hexadecimal. */
  tokens: Map<string, Caller>
  oidc: OidcRules | null
}

export interface OidcRules {
  issuer: string
  audience: string[]
  groupsClaim: string
  nameClaim: string
  groups: Map<string, Grant[]>
}

const NAME = /^\w[\w.@-]{0,99}$/

export function checkTokenName(name: string): string {
  if (!NAME.test(name)) throw new InvalidValue('a name must be 1 to 100 of A-Z a-z 0-9 . _ @ -')
  if (!Object.values(BUILT_IN_ACTORS).includes(name)) return name
  throw new InvalidValue(`the name ${name} is one of duewheel's own: choose another`)
}

export function checkTypePatterns(patterns: string[]): string[] {
  if (patterns.length === 0) throw new InvalidValue('types is empty: name some, or leave it out for all types')
  if (patterns.every(isTypePattern)) return patterns
  throw new InvalidValue('each of types must be a job type, in which up to three * can stand for any text')
}

/** Throws an InvalidValue that names the line. */
export function readAccessRules(text: string): AccessRules {
  const lines = new LineCounter()
  // In this schema every value is text, so a hash such as 123e4… is not taken for a number.
  const document = parseDocument(text, { schema: 'failsafe', lineCounter: lines, prettyErrors: false })
  const [error] = document.errors
  if (error) {
    const cause = error.code.toLowerCase().replaceAll('_', ' ')
    throw new InvalidValue(`line ${lines.linePos(error.pos[0]).line}: this is not valid YAML or JSON (${cause})`)
  }
  const root = new Part('the file', document.contents, document.contents, { document, lines })
  const { tokens, oidc } = root.fields(['tokens', 'oidc'])
  if (!tokens && !oidc) root.refuse('the file has neither tokens nor oidc. To let nobody in, write "tokens: []"')
  return { tokens: readTokens(tokens?.items() ?? []), oidc: oidc ? readOidc(oidc) : null }
}

/** Several entries may have one name, to replace a token, and one token, to give it several roles. */
function readTokens(entries: Part[]): AccessRules['tokens'] {
  const callers: AccessRules['tokens'] = new Map()
  for (const entry of entries) {
    const { name, sha256, ...grant } = entry.fields(['name', 'sha256', 'role', 'types'])
    const actor = entry.required('name', name).read(checkTokenName)
    const hash = entry.required('sha256', sha256).text().toLowerCase()
    if (!/^[\da-f]{64}$/.test(hash)) {
      sha256!.refuse('sha256 must be 64 hexadecimal digits, and not the token itself: "duewheel token" prints both')
    }
    const caller = callers.get(hash) ?? { actor, grants: [] }
    if (caller.actor !== actor) entry.refuse(`${caller.actor} has this token already`)
    caller.grants.push(readGrant(entry, grant))
    refuseTooManyTypes(entry, caller.grants)
    callers.set(hash, caller)
  }
  return callers
}

function readOidc(oidc: Part): OidcRules {
  const fields = oidc.fields(['issuer', 'audience', 'groups', 'groups_claim', 'name_claim'])
  const issuer = oidc.required('issuer', fields.issuer).text()
  if (!isSafeUrl(issuer)) fields.issuer!.refuse('issuer must be a URL that begins with https://')
  const groups = oidc.required('groups', fields.groups).members()
  const grantsOf = (group: Part): Grant[] => group.items().map((one) => readGrant(one, one.fields(['role', 'types'])))
  const grants = new Map(groups.map((group) => [group.name, grantsOf(group)]))
  refuseTooManyTypes(fields.groups!, [...grants.values()].flat())
  const audience = oidc.required('audience', fields.audience).items()
  if (audience.length === 0) oidc.refuse('oidc needs its audience')
  return {
    issuer,
    audience: audience.map((one) => one.text()),
    groupsClaim: fields.groups_claim?.text() ?? 'groups',
    nameClaim: fields.name_claim?.text() ?? 'email',
    groups: grants,
  }
}

/** Whoever can change the keys on their way here can sign in as anyone. */
export function isSafeUrl(text: string): boolean {
  const url = URL.canParse(text) ? new URL(text) : null
  return url?.protocol === 'https:' || (url?.protocol === 'http:' && isLoopback(url.hostname))
}

function readGrant(entry: Part, { role, types }: { role?: Part; types?: Part }): Grant {
  const name = entry.required('role', role).text().toLowerCase()
  const known = ROLES.find((one) => one === name) ?? role!.refuse(`role must be one of ${ROLES.join(', ')}`)
  if (!types) return { role: known, types: null }
  const patterns = types.items().flatMap((item) => item.text().split(/\s*,\s*/))
  return { role: known, types: types.check(() => checkTypePatterns(patterns)) }
}

/** A command carries its sender's types with it. */
function refuseTooManyTypes(part: Part, grants: Grant[]): void {
  const limited = grants.flatMap(({ types }): Grant | [] => (types ? { role: 'operate', types } : []))
  if ((typesGranted(limited, 'operate')?.length ?? 0) <= LIMITS.grantedTypesLength) return
  part.refuse(`these types are over ${LIMITS.grantedTypesLength} characters together: use patterns such as "bill.*"`)
}

/** A value in the file, and where it stands. */
class Part {
  private readonly node: unknown

  constructor(
    readonly name: string,
    node: unknown,
    private readonly start: unknown,
    private readonly source: { document: Document; lines: LineCounter },
  ) {
    this.node = isAlias(node) ? node.resolve(source.document) : node
    if (this.node === undefined) this.refuse('a value that begins with * must be in quotes')
  }

  refuse(cause: string): never {
    const offset = (isNode(this.start) && this.start.range?.[0]) || 0
    throw new InvalidValue(`line ${this.source.lines.linePos(offset).line}: ${cause}`)
  }

  check<Value>(read: () => Value): Value {
    try {
      return read()
    } catch (error) {
      if (error instanceof InvalidValue) this.refuse(error.message)
      throw error
    }
  }

  read(check: (text: string) => string): string {
    const text = this.text()
    return this.check(() => check(text))
  }

  required(name: string, field: Part | undefined): Part {
    return field ?? this.refuse(`${name} is missing`)
  }

  text(): string {
    if (this.isEmpty) this.refuse(`${this.name} has no value`)
    return isScalar(this.node) ? String(this.node.value).trim() : this.refuse(`${this.name} must be text`)
  }

  /** One value stands for a list of one. */
  items(): Part[] {
    if (!isSeq(this.node)) return this.isEmpty ? [] : [this]
    return this.node.items.map((item) => new Part(this.name, item, item, this.source)).filter(({ isEmpty }) => !isEmpty)
  }

  members(): Part[] {
    if (this.isEmpty) return []
    if (!isMap(this.node)) this.refuse(`${this.name} must have names with values, such as "name: value"`)
    return this.node.items.map(({ key, value }) => new Part(String(key), value, key, this.source))
  }

  fields<Name extends string>(names: Name[]): Partial<Record<Name, Part>> {
    const fields: Partial<Record<Name, Part>> = {}
    for (const member of this.members()) {
      const name = names.find((known) => known === member.name.toLowerCase())
      const meant = nearest(member.name, names)
      if (!name) member.refuse(`unknown field: ${meant ? `did you mean "${meant}"?` : `expected ${names.join(', ')}`}`)
      else if (fields[name]) member.refuse(`${name} is given twice`)
      else fields[name] = member
    }
    return fields
  }

  private get isEmpty(): boolean {
    const { node } = this
    return node === null || (isScalar(node) && /^(|~|null)$/.test(String(node.value)))
  }
}
