// A real OIDC provider on loopback, with a new signing key at each start. Its argument is the port.
import { generateKeyPairSync, randomUUID } from 'node:crypto'
import Provider from 'oidc-provider'

const port = Number(process.argv[2])
const key = generateKeyPairSync('rsa', { modulusLength: 2048 }).privateKey.export({ format: 'jwk' })
const CLAIMS = {
  ada: { email: 'ada@example.com', groups: ['support', 'billing'] },
  unverified: { email: 'ada@example.com', email_verified: false, groups: ['support'] },
  stranger: { groups: ['sales'] },
  brief: { groups: ['support'] },
}

const provider = new Provider(`http://127.0.0.1:${port}`, {
  jwks: { keys: [{ ...key, kid: randomUUID() }] },
  clients: Object.keys(CLAIMS).map((client_id) => ({
    client_id,
    client_secret: 'secret',
    grant_types: ['client_credentials'],
    redirect_uris: [],
    response_types: [],
  })),
  features: {
    clientCredentials: { enabled: true },
    resourceIndicators: {
      getResourceServerInfo: (_, resource) => ({
        scope: '',
        audience: resource.slice('urn:'.length),
        accessTokenFormat: 'jwt',
      }),
    },
  },
  ttl: { ClientCredentials: (_, { clientId }) => (clientId === 'brief' ? 1 : 600) },
  extraTokenClaims: (_, { clientId }) => CLAIMS[clientId],
})
provider.listen(port, '127.0.0.1', () => console.log('listening'))
