import os from 'node:os'
import { readAccessRules } from '../../src/access/access-file'
import { AccessGuard } from '../../src/access/guard'
import { addressOf, urlOf } from '../../src/access/listening'
import { allowsOperation, readAllowedTypes, typesGranted } from '../../src/model/access'
import { SILENT_LOGGER } from '../../src/support/logger'

test.each([{ host: '0.0.0.0' }, { host: 'a.example.com' }, { host: '::', advertise: 'http://b.example.com:1' }])(
  'a server with no token and %j answers to the URL that it gives out, and not to a page on another port',
  async (options) => {
    jest.spyOn(os, 'hostname').mockReturnValue('ip-10-0-0-1.ec2.internal')
    const guard = new AccessGuard({ ...options, port: 7420, auth: false }, SILENT_LOGGER)
    const { host, hostname } = new URL(urlOf(options, 7420))
    expect(await guard.identify({ host })).toMatchObject({ actor: 'anonymous' })
    expect(await guard.identify({ host, origin: `http://${hostname}:3000` })).toMatchObject({
      code: 'forbidden_origin',
    })
  },
)

test.each([
  ['10.0.0.5', 'http://10.0.0.5:7420', '0.0.0.0'],
  ['fd00::5', 'http://[fd00::5]:7420', '::'],
])("a pod's address %s is advertised as %s", (advertise, url, host) => {
  const options = { host: '0.0.0.0', port: 7420, advertise }
  expect([urlOf(options, 7420), addressOf(options).host]).toEqual([url, host])
})

const HASH = `12e4${'0'.repeat(60)}`
const BILLING = { actor: 'billing', grants: [{ role: 'schedule', types: ['bill.*', 'mail'] }] }

test.each([
  `tokens:\n  - { name: billing, sha256: "${HASH}", role: schedule, types: ["bill.*", mail] }`,
  `# ours\n---\nTokens:\n-\n- Name: billing\n  SHA256: ${HASH.toUpperCase()}\n  Role: Schedule\n  types: bill.*, mail\n`,
  JSON.stringify(
    { tokens: [{ name: 'billing', sha256: HASH, role: 'schedule', types: ['bill.*', 'mail'] }] },
    null,
    '\t',
  ),
])('an access file can be written as %j', (text) => {
  expect([...readAccessRules(text).tokens]).toEqual([[HASH, BILLING]])
})

const entry = (fields) => `tokens:\n  - name: a\n    sha256: ${HASH}\n    ${fields}`
const oidc = (fields) => `oidc:\n  groups: { sre: { role: operate } }\n  ${fields}`

test.each([
  ['', /^line 1: the file has neither/],
  ['tokens:\n  - { name: a, sha256: dw_hidden, role: read }', /^line 2: sha256 must be 64/],
  ['tokens:\n  - { name: a, token: dw_hidden, role: read }', /^line 2: unknown field/],
  ['tokens:\n  - dw_hidden', /^line 2: tokens must have names/],
  ['tokens:\n  - { name: a, "dw_hidden\n', /^line \d: this is not valid YAML/],
  [entry('role: admin'), /^line 4: role must be one of/],
  [entry('types: [a]'), /^line 2: role is missing/],
  [entry('role: read\n    type: [a]'), /^line 5: unknown field: did you mean "types"/],
  [entry('role: read\n    types:'), /^line 5: types is empty/],
  [entry('role: read\n    types: []'), /^line 5: types is empty/],
  [entry('role: read\n    types: ["a b"]'), /^line 5: each of types/],
  [entry('role: read\n    types: [*.mail]'), /^line 5: .*in quotes/],
  [
    entry(`role: read\n    types: [${Array.from({ length: 300 }, (_, index) => `type${index}`)}]`),
    /^line 2: .*over 1000/,
  ],
  [entry(`role: read\n  - { name: b, sha256: ${HASH}, role: work }`), /^line 5: a has this token already/],
  [entry('role: read').replace('name: a', 'name: anonymous'), /^line 2: .*duewheel's own/],
  [oidc('issuer: http://login.example.com\n  audience: a'), /^line 3: issuer must be .* https/],
  [oidc('issuer: https://login.example.com'), /^line 1: audience is missing/],
])('the access file %j is refused', (text, cause) => {
  expect(() => readAccessRules(text)).toThrow(cause)
  expect(() => readAccessRules(text)).not.toThrow(/hidden/)
})

test("a caller's roles add up, each for its own types", () => {
  const grants = [
    { role: 'read', types: null },
    { role: 'schedule', types: ['bill.*'] },
    { role: 'operate', types: ['mail'] },
  ]
  const roles = ['monitor', 'schedule', 'work', 'operate']
  expect(roles.map((role) => typesGranted(grants, role))).toEqual([null, 'bill.*,mail', 'mail', 'mail'])
  expect(typesGranted(grants.slice(0, 2), 'work')).toBeUndefined()
})

test('an operation is seen only by those who have all of its types', () => {
  const seen = [['bill.x'], ['mail'], [null, 'bill.eu.*'], [null, 'bill.*,mail'], [null, 'b*'], [null, null]]
  expect(seen.map(([type, its]) => allowsOperation('bill.*', type, its))).toEqual([
    true,
    false,
    true,
    false,
    false,
    false,
  ])
})

test('types that no server would have written allow nothing', () => {
  expect(['a,b*', '*a*a*a*a', 'a,,b', 7, null].map(readAllowedTypes)).toEqual(['a,b*', '', '', '', undefined])
})
