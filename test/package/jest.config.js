const { projects } = require('../jest.config')

module.exports = {
  ...projects.find(({ displayName }) => displayName === 'unit'),
  displayName: 'package',
  testMatch: ['<rootDir>/test/package/*.test.ts'],
  testTimeout: 600_000,
}
