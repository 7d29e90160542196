const { createHash } = require('node:crypto')
const { transformSync, version } = require('esbuild')

/** esbuild exports getters, which slow a simulation by a fifth and cannot be spied on. This makes them plain values. */
const PLAIN_EXPORTS = "module.exports = Object.defineProperty({ ...module.exports }, '__esModule', { value: true })"

const optionsFor = (source, path) => ({
  loader: 'ts',
  format: 'cjs',
  target: 'node20',
  // Jest's sandbox has no import().
  supported: { 'dynamic-import': false },
  sourcefile: path,
  sourcemap: 'external',
  sourcesContent: false,
  banner: "'use strict';",
  footer: /^export let /m.test(source) ? '' : PLAIN_EXPORTS,
})

/** Jest's transformer for TypeScript. It does not hoist `jest.mock`, so `require` what needs the mock after that call. */
module.exports = {
  getCacheKey: (source, path) =>
    createHash('sha256')
      .update(JSON.stringify([version, optionsFor(source, path), source]))
      .digest('hex'),
  process: (source, path) => transformSync(source, optionsFor(source, path)),
}
