// The same cases on every run. SEED=n tries others.
require('fast-check').configureGlobal({ seed: Number(process.env.SEED ?? 1), numRuns: 300 })
