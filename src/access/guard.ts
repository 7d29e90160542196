import type { IncomingHttpHeaders } from 'node:http'
import { hostname } from 'node:os'
import type { Role } from '../model/access'
import { checkToken } from '../support/http-call'
import { InvalidValue } from '../support/invalid-value'
import type { Logger } from '../support/logger'
import { AccessWatch } from './access-watch'
import { BUILT_IN_ACTORS, type Caller, type Denial, sha256Of } from './caller'
import { type ListenOptions, urlOf } from './listening'
import { OidcVerifier } from './oidc'
import { denyOtherOrigin, denyUnknownHost, isLoopback } from './origins'
import { ServerTokens } from './server-tokens'

const callerOf = (actor: string, role: Role): Caller => ({ actor, grants: [{ role, types: null }] })
const ANONYMOUS: Caller = { ...callerOf(BUILT_IN_ACTORS.anonymous, 'operate'), isServer: true }
const SERVER: Caller = { ...callerOf(BUILT_IN_ACTORS.server, 'operate'), isServer: true }
const JWT = /^[\w-]+\.[\w-]+\.[\w-]*$/

/** Finds out who has sent a request. */
export class AccessGuard {
  readonly serverTokens = new ServerTokens()
  /** Whether it lets everyone in. */
  readonly isOpen: boolean
  /** Of --token and --read-token, by their hashes. */
  private readonly flagCallers: Map<string, Caller>
  private readonly watch: AccessWatch | null
  private readonly allowedNames: string[]
  /** The host names that this server may advertise for itself. */
  private readonly ownNames: string[]
  private verifier: OidcVerifier | null = null

  constructor(options: ListenOptions, logger: Logger) {
    const { host, token = [], readToken = [], access, auth = true, allowHost = [] } = options
    for (const value of [...token, ...readToken]) checkToken(value)
    this.isOpen = token.length === 0 && access === undefined
    if (this.isOpen && readToken.length > 0) throw new InvalidValue('--read-token needs a --token beside it')
    if (readToken.some((value) => token.includes(value))) {
      throw new InvalidValue('--read-token must differ from --token')
    }
    if (this.isOpen && auth && !isLoopback(host)) {
      throw new InvalidValue(
        `--host ${host} would let anyone who can reach it in: give --access, set DUEWHEEL_TOKEN, or give --no-auth if you mean that`,
      )
    }
    this.flagCallers = new Map([
      ...token.map((value) => [sha256Of(value), callerOf(BUILT_IN_ACTORS.token, 'operate')] as const),
      ...readToken.map((value) => [sha256Of(value), callerOf(BUILT_IN_ACTORS.readToken, 'read')] as const),
    ])
    const lowerCase = (name: string): string => name.toLowerCase()
    this.allowedNames = allowHost.map(lowerCase)
    this.ownNames = [host, hostname(), new URL(urlOf(options, options.port)).hostname].map(lowerCase)
    this.watch = access === undefined ? null : new AccessWatch(access, logger)
  }

  get hasFlagTokens(): boolean {
    return this.flagCallers.size > 0
  }

  get hasAccessFile(): boolean {
    return this.watch !== null
  }

  /** Why the access file is not in force as it stands, and why its issuer's tokens cannot be verified. */
  get faults(): { file: string | null; issuer: string | null } {
    const issuer = this.verifier?.issuer === this.watch?.rules.oidc?.issuer ? this.verifier?.fault : null
    return { file: this.watch?.fault ?? null, issuer: issuer ?? null }
  }

  async identify(headers: IncomingHttpHeaders): Promise<Caller | Denial> {
    if (this.isOpen) {
      const knownNames = [...this.allowedNames, ...this.ownNames]
      return denyUnknownHost(headers, knownNames) ?? denyOtherOrigin(headers, this.allowedNames) ?? ANONYMOUS
    }
    if (!headers.authorization) return { code: 'unauthorized', detail: 'this server wants a token' }
    const token = /^Bearer +(\S+)$/i.exec(headers.authorization)?.[1] ?? ''
    const { tokens, oidc } = this.watch?.rules ?? {}
    const hash = sha256Of(token)
    const known = tokens?.get(hash) ?? this.flagCallers.get(hash)
    if (known) return known
    if (await this.serverTokens.has(token)) return SERVER
    if (!oidc || !JWT.test(token)) return { code: 'unauthorized', detail: "the token is not one of this server's" }
    if (this.verifier?.issuer !== oidc.issuer) this.verifier = new OidcVerifier(oidc.issuer)
    return denyOtherOrigin(headers, this.allowedNames) ?? this.verifier.verify(token, oidc)
  }

  close(): void {
    this.watch?.close()
  }
}
