import fastifyStatic from '@fastify/static'
import type { FastifyInstance } from 'fastify'
import { packagePath } from '../../support/package-files'

/** Allows only our own scripts, styles and requests. Forbids framing, and building HTML from strings. */
const CONTENT_POLICY = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self'",
  "img-src 'self'",
  "connect-src 'self'",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
  "require-trusted-types-for 'script'",
].join('; ')

const HEADERS = {
  'content-security-policy': CONTENT_POLICY,
  'referrer-policy': 'no-referrer',
  'cache-control': 'no-cache',
  'x-content-type-options': 'nosniff',
}

/** Serves the dashboard's files. They hold no data, so they need no token: the page asks for one itself. */
export async function dashboardFiles(scope: FastifyInstance): Promise<void> {
  scope.addHook('onRoute', (route) => {
    route.config = { ...route.config, role: 'none' }
  })
  scope.addHook('onRequest', (_, reply, next) => {
    reply.headers(HEADERS)
    next()
  })
  await scope.register(fastifyStatic, {
    root: packagePath('dist/dashboard'),
    prefix: '/dashboard/',
    wildcard: false,
    index: false,
    cacheControl: false,
  })
  scope.get('/', { schema: { hide: true } }, (_, reply) => reply.sendFile('index.html'))
}
