import { execFileSync } from 'node:child_process'
import { once } from 'node:events'
import { mkdtempSync, writeFileSync } from 'node:fs'
import { createServer } from 'node:http'
import { delimiter, join } from 'node:path'
import { findClassPath } from '../../src/local-kafka/jars'
import { LocalKafka } from '../../src/local-kafka/local-kafka'
import { freePorts } from '../../src/local-kafka/ports'
import { Child } from '../support/child'
import { installed } from './install'

export const PASSWORD = 'hidden-password'
const SECURITY = 'org.apache.kafka.common.security'
/** Connections log in again ten seconds before a session ends, so with this they do it every three. */
export const SESSION_MS = 13_000

/** An authority, and certificates for the broker and for the user `mutual`, as PEM, PKCS #12 and JKS. */
function makeCertificates(cwd) {
  const run = (line) => execFileSync(line.split(' ')[0], line.split(' ').slice(1), { cwd, stdio: 'pipe' })
  run('openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=authority -keyout ca.key -out ca.pem')
  for (const name of ['broker', 'mutual']) {
    run(
      `openssl req -x509 -newkey rsa:2048 -subj /CN=${name} -CA ca.pem -CAkey ca.key -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:false -passout pass:${PASSWORD} -keyout ${name}.key -out ${name}.pem`,
    )
    run(
      `openssl pkcs12 -export -in ${name}.pem -inkey ${name}.key -passin pass:${PASSWORD} -passout pass:${PASSWORD} -out ${name}.p12`,
    )
  }
  for (const [type, file] of Object.entries({ JKS: 'ca.jks', PKCS12: 'ca.p12' })) {
    run(`keytool -importcert -noprompt -file ca.pem -storetype ${type} -keystore ${file} -storepass ${PASSWORD}`)
  }
  run(
    `keytool -importkeystore -srckeystore mutual.p12 -srcstorepass ${PASSWORD} -deststoretype JKS -destkeystore mutual.jks -deststorepass ${PASSWORD}`,
  )
}

/** An unsigned token, which the broker's own validator takes. */
export function tokenFor(sub, lifetimeSeconds = 600) {
  const now = Math.floor(Date.now() / 1000)
  const parts = [{ alg: 'none' }, { sub, iat: now - 1000, exp: now + lifetimeSeconds }]
  return `${parts.map((part) => Buffer.from(JSON.stringify(part)).toString('base64url')).join('.')}.`
}

/** A broker with ACLs on. Its plain listener is the superuser's; the others take SASL over TLS, or a certificate. */
export async function startSecureKafka({ plainUsers, scramUser }) {
  const directory = mkdtempSync(join(process.env.TEST_DIRECTORY, 'secure-'))
  makeCertificates(directory)
  const ports = await freePorts(4)
  const [root, sasl, mutual, controller] = ports.map((port) => `127.0.0.1:${port}`)
  const listeners = `CLIENT://${root},SASL://${sasl},MUTUAL://${mutual}`
  const login = (module, options = '') => `${SECURITY}.${module} required ${options};`
  const kafka = await LocalKafka.start({
    directory,
    ports: [ports[0]],
    properties: {
      listeners: `${listeners},CONTROLLER://${controller}`,
      'advertised.listeners': listeners,
      'controller.quorum.voters': `1@${controller}`,
      'inter.broker.listener.name': 'CLIENT',
      'listener.security.protocol.map': 'CLIENT:PLAINTEXT,SASL:SASL_SSL,MUTUAL:SSL,CONTROLLER:PLAINTEXT',
      'authorizer.class.name': 'org.apache.kafka.metadata.authorizer.StandardAuthorizer',
      'super.users': 'User:ANONYMOUS',
      'ssl.keystore.location': join(directory, 'broker.p12'),
      'ssl.keystore.password': PASSWORD,
      'ssl.truststore.location': join(directory, 'ca.jks'),
      'ssl.truststore.password': PASSWORD,
      'ssl.principal.mapping.rules': 'RULE:^CN=(.*)$/$1/',
      'listener.name.mutual.ssl.client.auth': 'required',
      'connections.max.reauth.ms': SESSION_MS,
      'sasl.enabled.mechanisms': 'PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER',
      'listener.name.sasl.plain.sasl.jaas.config': login(
        'plain.PlainLoginModule',
        plainUsers.map((user) => `user_${user}="${PASSWORD}"`).join(' '),
      ),
      'listener.name.sasl.scram-sha-256.sasl.jaas.config': login('scram.ScramLoginModule'),
      'listener.name.sasl.scram-sha-512.sasl.jaas.config': login('scram.ScramLoginModule'),
      'listener.name.sasl.oauthbearer.sasl.jaas.config': login(
        'oauthbearer.OAuthBearerLoginModule',
        'unsecuredLoginStringClaim_sub="broker"',
      ),
    },
  })
  for (const bits of [256, 512]) {
    const user = [
      '--entity-type',
      'users',
      '--entity-name',
      scramUser,
      '--add-config',
      `SCRAM-SHA-${bits}=[password=${PASSWORD}]`,
    ]
    const classPath = installed.kafkaTools() + delimiter + (await findClassPath())
    await new Child('java', [
      '-XX:TieredStopAtLevel=1',
      '-cp',
      classPath,
      'kafka.admin.ConfigCommand',
      '--bootstrap-server',
      root,
      '--alter',
      ...user,
    ]).output()
  }

  const issuer = createServer((request, response) => {
    const [user, secret] = Buffer.from(request.headers.authorization.slice(6), 'base64').toString().split(':')
    const answer = secret === PASSWORD ? { access_token: tokenFor(user), expires_in: 600 } : { error: 'invalid_client' }
    response.writeHead(answer.error ? 401 : 200).end(JSON.stringify(answer))
  })
  await once(issuer.listen(0, '127.0.0.1'), 'listening')

  let fileCount = 0
  /** Writes a client's properties beside the certificates, and returns the file. */
  const configOf = (properties) => {
    const file = join(directory, `${++fileCount}.properties`)
    writeFileSync(
      file,
      Object.entries(properties)
        .map((pair) => `${pair.join('=')}\n`)
        .join(''),
    )
    return file
  }
  const stop = () => (issuer.close(), kafka.kill())
  return { root, sasl, mutual, directory, tokenUrl: `http://127.0.0.1:${issuer.address().port}`, configOf, stop }
}
