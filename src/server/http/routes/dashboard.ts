import { readFile } from 'node:fs/promises'
import { packagePath } from '../../../support/package-files'
import type { Route } from './route'

/** No script or style but our files, no call to anywhere else, no frame around it, and no HTML made from strings. */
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

/** They hold no data, so anyone may have them. The page asks for a token itself. */
function file(path: string, name: string, type: string): Route {
  const headers = {
    'content-type': `${type}; charset=utf-8`,
    'content-security-policy': CONTENT_POLICY,
    'referrer-policy': 'no-referrer',
    'cache-control': 'no-cache',
  }
  const answer: Route['answer'] = async () => ({
    status: 200,
    headers,
    body: await readFile(packagePath(`dist/dashboard/${name}`), 'utf8'),
  })
  return { method: 'GET', path, needs: 'nothing', answer }
}

export const DASHBOARD_ROUTES: Route[] = [
  file('/', 'index.html', 'text/html'),
  file('/dashboard/main.js', 'main.js', 'text/javascript'),
  file('/dashboard/style.css', 'style.css', 'text/css'),
  file('/dashboard/icon.svg', 'icon.svg', 'image/svg+xml'),
]
