import { execFileSync } from 'node:child_process'
import { once } from 'node:events'
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { createServer } from 'node:http'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { readKafkaConfig } from '../../src'

const directory = mkdtempSync(join(tmpdir(), 'duewheel-config-'))
afterAll(() => rmSync(directory, { recursive: true }))

function read(text) {
  writeFileSync(join(directory, 'client.properties'), text)
  return readKafkaConfig(join(directory, 'client.properties'))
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
  [`${JAVA}ssl.ca.location=missing.pem`, 'missing.pem'],
  [`${JAVA}ssl.truststore.location=client.properties`, 'key store cannot be opened'],
])('a file that cannot work is refused, with no secret shown: %#', (text, cause) => {
  expect(() => read(text)).toThrow(cause)
  expect(() => read(text)).not.toThrow(/cret|p@ss/)
})

test("Strimzi's options in sasl.jaas.config are used", async () => {
  const requests = []
  const endpoint = createServer((request, response) => {
    requests.push(request.headers.authorization)
    response.end(JSON.stringify({ access_token: 'granted' }))
  }).listen(0, '127.0.0.1')
  await once(endpoint, 'listening')
  const { sasl } = read(`security.protocol=SASL_SSL
sasl.mechanism=OAUTHBEARER
sasl.jaas.config=org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required oauth.client.id="team" oauth.client.secret="s3cret" oauth.token.endpoint.uri="http://127.0.0.1:${endpoint.address().port}/token";`)
  expect((await sasl.oauthBearerProvider().finally(() => endpoint.close())).value).toBe('granted')
  expect(requests).toEqual([`Basic ${btoa('team:s3cret')}`])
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
  const openssl = (line) => execFileSync('openssl', line.split(' '), { cwd: directory, stdio: 'pipe' })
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
