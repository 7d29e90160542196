import { join } from 'node:path'
import { freePorts } from '../../src/local-kafka/ports'
import { callerAt, writeAccess } from '../support/access'
import { deploymentTest, http } from '../support/deployment'
import { until } from '../support/until'

deploymentTest("an issuer's tokens get their groups' roles, through an outage and a new key", async (deployment) => {
  const [port] = await freePorts(1)
  const issuer = `http://127.0.0.1:${port}`
  const startProvider = async () => {
    const provider = deployment.program(process.execPath, [join(__dirname, 'oidc-provider.mjs'), port])
    return provider.says(/listening/).then(() => provider)
  }
  const signIn = async (client, audience = 'duewheel') => {
    const body = `grant_type=client_credentials&resource=urn:${audience}`
    const headers = {
      'content-type': 'application/x-www-form-urlencoded',
      authorization: `Basic ${btoa(`${client}:secret`)}`,
    }
    return (await http({ url: issuer }, 'POST', '/token', body, { headers })).json.access_token
  }
  const groups = { support: { role: 'read' }, billing: { role: 'schedule', types: ['bill.*'] } }
  const access = writeAccess(
    deployment,
    { root: { role: 'operate' } },
    { oidc: { issuer, audience: 'duewheel', groups } },
  )
  const server = await deployment.server('server', { access })
  const whoIs = async (token) => (await http(server, 'GET', '/access', undefined, { token })).json
  const findings = async () => (await callerAt(server, 'root')('GET', '/status')).json.findings.map(({ code }) => code)

  let provider = await startProvider()
  const retired = await signIn('ada')
  await provider.kill()
  expect(await whoIs(retired)).toMatchObject({ status: 503, detail: expect.stringContaining('cannot be fetched') })
  expect(await findings()).toContain('issuer_unreachable')

  provider = await startProvider()
  const [token, brief] = [await signIn('ada'), await signIn('brief')]
  await until(async () => (await whoIs(token)).actor)
  expect(await findings()).not.toContain('issuer_unreachable')
  const schedule = (type, headers) => http(server, 'PUT', `/jobs/${type}`, { type }, { token, headers })
  expect([(await schedule('bill.x')).status, (await schedule('payroll')).status]).toEqual([201, 403])
  await deployment.seen({ event: 'job.scheduled', actor: 'oidc:ada@example.com' })
  // A proxy adds the token to any page's request, and may change the host.
  expect((await schedule('bill.y', { origin: 'https://site.example' })).json.code).toBe('forbidden_origin')
  expect((await schedule('bill.y', { origin: 'https://jobs.example', 'sec-fetch-site': 'same-origin' })).status).toBe(
    201,
  )

  const [, claims] = token.split('.')
  const unsigned = `${Buffer.from('{"alg":"none"}').toString('base64url')}.${claims}.`
  for (const [refused, cause] of [
    [retired, /not signed/],
    [unsigned, /not signed/],
    [brief.replace(/\.[^.]+\./, `.${claims}.`), /not signed/],
    [await signIn('ada', 'other'), /another audience/],
  ]) {
    expect(await whoIs(refused)).toMatchObject({ status: 401, detail: expect.stringMatching(cause) })
  }
  expect(await whoIs(await signIn('stranger'))).toMatchObject({
    status: 403,
    detail: expect.stringContaining('no group'),
  })
  expect((await whoIs(await signIn('unverified'))).actor).toBe('oidc:unverified')

  await provider.kill()
  expect((await whoIs(token)).actor).toBe('oidc:ada@example.com')
  await startProvider()
  const rotated = await signIn('ada')
  await until(async () => (await whoIs(rotated)).actor)
  expect(await whoIs(token)).toMatchObject({ status: 401 })
  const expiring = await signIn('brief')
  expect(await until(async () => (await whoIs(expiring)).detail)).toMatch(/has expired/)
})
