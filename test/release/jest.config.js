const { projects } = require('../jest.config')

// Tests that take too long for CI. `npm run test:release` runs them with the other checks of a release.
module.exports = {
  ...projects.find(({ displayName }) => displayName === 'broker'),
  displayName: 'release',
  testMatch: ['<rootDir>/test/release/*.test.ts'],
  testTimeout: 600_000,
  maxWorkers: 2,
}
