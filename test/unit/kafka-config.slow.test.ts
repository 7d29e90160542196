import { execFileSync } from 'node:child_process'
import { createPublicKey, generateKeyPairSync, verify, X509Certificate } from 'node:crypto'
import { once } from 'node:events'
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { createServer } from 'node:http'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { text as textOf } from 'node:stream/consumers'
import { readKafkaConfig } from '../../src'

const directory = mkdtempSync(join(tmpdir(), 'duewheel-config-'))
afterAll(() => rmSync(directory, { recursive: true }))

function read(text) {
  writeFileSync(join(directory, 'client.properties'), text)
  return readKafkaConfig(join(directory, 'client.properties'))
}

const openssl = (line) => execFileSync('openssl', line.split(' '), { cwd: directory, stdio: 'pipe' })

/** Gets a token with these settings, and returns the request that the token endpoint saw. */
async function tokenRequest(settings) {
  let seen
  const endpoint = createServer(async (request, response) => {
    const form = Object.fromEntries(new URLSearchParams(await textOf(request)))
    seen = { url, form, authorization: request.headers.authorization }
    response.end(JSON.stringify({ access_token: 'granted' }))
  }).listen(0, '127.0.0.1')
  await once(endpoint, 'listening')
  const url = `http://127.0.0.1:${endpoint.address().port}/token`
  try {
    const { sasl } = read(`security.protocol=SASL_SSL\nsasl.mechanism=OAUTHBEARER\n${settings.replace('URL', url)}`)
    expect((await sasl.oauthBearerProvider()).value).toBe('granted')
    return seen
  } finally {
    endpoint.close()
  }
}

const JAVA = String.raw`bootstrap.servers = kafka:9092
# A comment
security.protocol=SASL_SSL
sasl.mechanism=PLAIN
sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required \
  username='key' password="s3 \\"=;cret";
schema.registry.url=https://registry/api,https://other
basic.auth.user.info=user:p@ss:%
acks=1
`

test.each([
  ['Java’s', JAVA],
  ['Windows’', Buffer.from(`\ufeff${JAVA.replaceAll('\n', '\r\n')}`, 'utf16le')],
  [
    'librdkafka’s',
    JAVA.replace(/sasl.mechanism.*;\n/s, 'sasl.mechanisms=plain \nsasl.username=key\nsasl.password=s3 "=;cret\n'),
  ],
])('%s spelling is read', (_, text) => {
  expect(read(text)).toEqual({
    brokers: 'kafka:9092',
    ssl: { rejectUnauthorized: true, checkHostName: true },
    sasl: { mechanism: 'plain', username: 'key', password: 's3 "=;cret' },
    schemaRegistry: 'https://user:p%40ss%3A%25@registry/api',
  })
})

test.each([
  [JAVA.replace('SASL_SSL', 'TLS'), 'must be one of PLAINTEXT'],
  [JAVA.replace('security.protocol', 'security'), 'no security.protocol'],
  [JAVA.replace('=PLAIN', '=GSSAPI'), 'must be PLAIN, SCRAM'],
  [JAVA.replace('username', 'user'), 'needs sasl.username'],
  [JAVA.replace('=PLAIN', '=OAUTHBEARER'), 'token.endpoint.url'],
  [`${JAVA}compression.type=zip`, 'compression.type is "zip", and must be one of none, gzip'],
  [`${JAVA}ssl.ca.location=missing.pem`, 'missing.pem'],
  [`${JAVA}ssl.truststore.location=client.properties`, 'key store cannot be opened'],
])('a file that cannot work is refused, with no secret shown: %#', (text, cause) => {
  expect(() => read(text)).toThrow(cause)
  expect(() => read(text)).not.toThrow(/cret|p@ss/)
})

test.each([
  ['compression.type=zstd', 'zstd'],
  ['compression.type = GZIP ', 'gzip'],
  ['compression.codec=lz4', 'lz4'],
  ['compression.type=producer', undefined],
  ['compression.type=', undefined],
])('%s is read as %s', (line, compression) => {
  expect(read(JAVA + line).compression).toBe(compression)
})

const PLAIN = 'security.protocol=SASL_PLAINTEXT\nsasl.mechanism=PLAIN\n'
const REGISTRY = 'schema.registry.url=https://registry\nbasic.auth.user.info='

test.each([String.raw`a\nb\\c\u0041`, 'ends\\', '${no:provider}'])('librdkafka’s password %s is kept', (password) => {
  const { sasl, schemaRegistry } = read(
    `${PLAIN}sasl.password=${password}\r\nsasl.username=u\n${REGISTRY}u:${password}`,
  )
  expect([sasl.password, decodeURIComponent(new URL(schemaRegistry).password)]).toEqual([password, password])
})

test('a backslash in a setting that both have is an escape in Java’s file, and refused if that is unclear', () => {
  const setting = String.raw`${REGISTRY}u:a\\b`
  expect(new URL(read(JAVA + setting).schemaRegistry).password).toBe('a%5Cb')
  expect(() => read(setting)).toThrow('basic.auth.user.info has a backslash')
})

test('Java’s config providers are used', () => {
  process.env.TEST_KAFKA_PASSWORD = 's3$&cret'
  writeFileSync(join(directory, 'secrets.properties'), 'password=s3$&cret\n')
  writeFileSync(join(directory, 'password'), 's3$&cret\n')
  const aliases = 'config.providers.mine.class=a.EnvVarConfigProvider\nconfig.providers.vault.class=a.VaultProvider'
  const passwordOf = (placeholder) =>
    read(`${PLAIN}${aliases}\nunused=\${env:NONE}\nsasl.jaas.config=x username=u password="\${${placeholder}}";`).sasl
      .password
  const placeholders = [
    'env:TEST_KAFKA_PASSWORD',
    'mine:TEST_KAFKA_PASSWORD',
    'file:secrets.properties:password',
    `dir:${directory}:password`,
  ]
  expect(placeholders.map(passwordOf)).toEqual(Array(4).fill('s3$&cret'))
  expect(() => passwordOf('env:NONE')).toThrow('sasl.jaas.config refers to ${env:NONE}, which is not set')
  expect(() => passwordOf('vault:a:b')).toThrow('VaultProvider is not built in')
})

test("Strimzi's options in sasl.jaas.config are used", async () => {
  const jaas =
    'sasl.jaas.config=x required oauth.client.id="team" oauth.token.endpoint.uri="URL" oauth.audience="kafka"'
  const form = { grant_type: 'client_credentials', audience: 'kafka' }
  const bySecret = await tokenRequest(`${jaas} oauth.client.secret="s3cret";`)
  expect([bySecret.authorization, bySecret.form]).toEqual([`Basic ${btoa('team:s3cret')}`, form])
  writeFileSync(join(directory, 'assertion'), 'a.b.c\n')
  const byFile = await tokenRequest(`${jaas} oauth.client.assertion.location="assertion";`)
  expect(byFile.form).toMatchObject({ ...form, client_id: 'team', client_assertion: 'a.b.c' })
})

describe('a private-key assertion', () => {
  const JWT_BEARER = 'urn:ietf:params:oauth:grant-type:jwt-bearer'
  const settingsOf = (options) =>
    Object.entries({
      'token.endpoint.url': 'URL',
      'assertion.private.key.file': 'signing.pem',
      'assertion.private.key.passphrase': 'right',
      ...options,
    })
      .map(([name, value]) => `sasl.oauthbearer.${name}=${value}`)
      .join('\n')
  function makeKey(type, options) {
    const { privateKey } = generateKeyPairSync(type, options)
    const pem = privateKey.export({ type: 'pkcs8', format: 'pem', cipher: 'aes-128-cbc', passphrase: 'right' })
    writeFileSync(join(directory, 'signing.pem'), pem)
    return createPublicKey(privateKey)
  }
  function verified(jwt, key) {
    const parts = jwt.split('.')
    const [header, payload, signature] = parts.map((part) => Buffer.from(part, 'base64url'))
    expect(verify('sha256', parts.slice(0, 2).join('.'), { key, dsaEncoding: 'ieee-p1363' }, signature)).toBe(true)
    return { ...JSON.parse(header), ...JSON.parse(payload) }
  }

  test('stands in for a client secret', async () => {
    const key = makeKey('rsa', { modulusLength: 2048 })
    const { url, form, authorization } = await tokenRequest(settingsOf({ 'client.credentials.client.id': 'team' }))
    expect([authorization, form.grant_type, form.client_assertion_type]).toEqual([
      undefined,
      'client_credentials',
      'urn:ietf:params:oauth:client-assertion-type:jwt-bearer',
    ])
    const jwt = verified(form.client_assertion, key)
    expect(jwt).toMatchObject({ alg: 'RS256', iss: 'team', sub: 'team', aud: url, exp: jwt.iat + 300 })
  })

  test.each([
    { 'grant.type': JWT_BEARER, 'assertion.jwt.template.file': 'template.json' },
    { 'jwt.retriever.class': 'a.JwtBearerJwtRetriever', 'assertion.template.file': 'template.json' },
  ])('can be the grant itself: %#', async (grant) => {
    const key = makeKey('ec', { namedCurve: 'P-256' })
    writeFileSync(join(directory, 'template.json'), '{"header":{"kid":"k1"},"payload":{"iss":"old","sub":"team"}}')
    const { form } = await tokenRequest(
      settingsOf({ ...grant, 'assertion.algorithm': 'ES256', 'assertion.claim.iss': 'us' }),
    )
    expect(form.grant_type).toBe(JWT_BEARER)
    expect(verified(form.assertion, key)).toMatchObject({ alg: 'ES256', kid: 'k1', iss: 'us', sub: 'team' })
  })

  test('is refused at once if its key cannot work', async () => {
    makeKey('ec', { namedCurve: 'P-256' })
    await expect(tokenRequest(settingsOf({}))).rejects.toThrow('does not fit RS256')
    await expect(tokenRequest(settingsOf({ 'assertion.private.key.passphrase': 'x' }))).rejects.toThrow('passphrase')
  })
})

test('a PKCS #12 truststore from OpenSSL, whose certificates have no names, gives them all', () => {
  openssl('req -x509 -newkey rsa:2048 -nodes -subj /CN=rsa -keyout key.pem -out rsa.pem')
  openssl('req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=ec -keyout key.pem -out ec.pem')
  openssl('pkcs12 -export -nokeys -in rsa.pem -certfile ec.pem -passout pass:right -out trust.p12')
  const trusted = (password) =>
    read(`security.protocol=SSL\nssl.truststore.location=trust.p12\nssl.truststore.password=${password}`).ssl.ca
  const fingerprintOf = (pem) => new X509Certificate(pem).fingerprint256
  expect(trusted('right').map(fingerprintOf)).toEqual(
    ['rsa.pem', 'ec.pem'].map((file) => fingerprintOf(readFileSync(join(directory, file)))),
  )
  expect(() => trusted('wrong')).toThrow('check its password')
})

test.each([
  'sasl.mechanism=AWS_MSK_IAM',
  'sasl.mechanism=OAUTHBEARER\nsasl.login.callback.handler.class=software.amazon.msk.auth.iam.IAMOAuthBearerLoginCallbackHandler',
])("MSK's IAM login signs a token for the brokers' region: %#", async (login) => {
  const file = join(directory, 'msk.properties')
  writeFileSync(
    file,
    `bootstrap.servers=b-1.a.c2.kafka.eu-west-1.amazonaws.com:9098\nsecurity.protocol=SASL_SSL\n${login}`,
  )
  // A process of its own, with made-up credentials. Signing calls no service.
  const program = `require(${JSON.stringify(require.resolve('../../src'))}).readKafkaConfig(process.argv[1]).sasl.oauthBearerProvider().then(({ value }) => console.log(value))`
  const env = { AWS_ACCESS_KEY_ID: 'AKIDEXAMPLE', AWS_SECRET_ACCESS_KEY: 'example', AWS_EC2_METADATA_DISABLED: 'true' }
  const token = execFileSync(process.execPath, ['--require', 'tsx/cjs', '-e', program, file], { env, encoding: 'utf8' })
  const { host, searchParams } = new URL(Buffer.from(token, 'base64url').toString())
  expect([host, searchParams.get('Action')]).toEqual(['kafka.eu-west-1.amazonaws.com', 'kafka-cluster:Connect'])
  expect(searchParams.get('X-Amz-Credential')).toMatch(/^AKIDEXAMPLE\/\d{8}\/eu-west-1\/kafka-cluster\/aws4_request$/)
})

test('a key store with a legacy cipher is not blamed on its password, and the advice works', () => {
  openssl('req -x509 -newkey rsa:2048 -nodes -subj /CN=test -keyout key.pem -out cert.pem')
  openssl('pkcs12 -export -legacy -inkey key.pem -in cert.pem -passout pass:right -out old.p12')
  const withStore = (store, password) =>
    read(
      `security.protocol=SSL\nssl.keystore.location=${store}\nssl.keystore.password=${password}\nssl.key.password=${password}`,
    )
  expect(() => withStore('old.p12', 'right')).toThrow('legacy cipher')
  expect(() => withStore('old.p12', 'wrong')).toThrow('check their passwords')
  openssl('pkcs12 -legacy -in old.p12 -out store.pem -passin pass:right -passout pass:right')
  expect(String(withStore('store.pem', 'right').ssl.key)).toContain('PRIVATE KEY')
})

test('a token file is read afresh each time', async () => {
  const file = join(directory, 'token')
  const { sasl } = read(
    `${JAVA.replace('=PLAIN', '=OAUTHBEARER')}sasl.oauthbearer.token.endpoint.url=file:${file}\nsasl.oauthbearer.extensions=a=1,b=2`,
  )
  for (const value of ['first', 'second']) {
    writeFileSync(file, `${value}\n`)
    expect(await sasl.oauthBearerProvider()).toEqual({ value, extensions: { a: '1', b: '2' } })
  }
})
