module.exports = {
  rootDir: '../..',
  transform: {},
  testMatch: ['<rootDir>/test/package/*.test.js'],
  testTimeout: 600_000,
}
