const shared = {
  rootDir: `${__dirname}/..`,
  transform: { '\\.ts$': '<rootDir>/test/support/transpile.js' },
  // Reading a global through Jest's sandbox is slow enough to double the time of a simulation.
  sandboxInjectedGlobals: [
    'Array',
    'Buffer',
    'Infinity',
    'JSON',
    'Map',
    'Math',
    'Number',
    'Object',
    'Promise',
    'Set',
    'String',
  ],
  testEnvironment: '<rootDir>/test/support/base-environment.ts',
  // `npm run test:features` runs these.
  testPathIgnorePatterns: ['\\.slow\\.test\\.ts$'],
  setupFilesAfterEnv: ['<rootDir>/test/support/seed.ts'],
}

module.exports = {
  rootDir: '..',
  testTimeout: 90_000,
  // The real-broker tests mostly wait, so they share two cores well.
  maxWorkers: 3,
  projects: [
    // These need no build. The others start processes or threads from dist/, or check what is in it.
    { ...shared, displayName: 'unit', testMatch: ['<rootDir>/test/{unit,simulation}/*.test.ts'] },
    { ...shared, displayName: 'compatibility', testMatch: ['<rootDir>/test/compatibility/*.test.ts'] },
    {
      ...shared,
      displayName: 'broker',
      testMatch: ['<rootDir>/test/{kafka,system}/*.test.ts'],
      testEnvironment: '<rootDir>/test/support/broker-environment.ts',
      moduleNameMapper: { '^kafkajs$': '<rootDir>/test/support/kafkajs.js' },
      globalSetup: '<rootDir>/test/support/start-kafka.ts',
      globalTeardown: '<rootDir>/test/support/stop-kafka.ts',
    },
  ],
}
