const { mkdtempSync, rmSync, writeFileSync } = require('node:fs')
const { tmpdir } = require('node:os')
const { join } = require('node:path')
const { readKafkaConfig } = require('../../dist')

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
