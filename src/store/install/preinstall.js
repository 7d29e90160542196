// Keeps `rocksdb` from compiling itself for ten minutes where its prebuilt addon will do.
//
// Its install script loads that addon as a test, and compiles if the test fails. On Node 22 and later it does fail,
// although ../addon.ts can load the same file. npm runs every `preinstall` before any `install`, so this script can
// point the test at a file that always loads. It is JavaScript because it runs before anything is built.
const { renameSync, writeFileSync } = require('node:fs')

function findRocksdb() {
  try {
    return require.resolve('rocksdb/package.json')
  } catch {
    // It is an optional dependency.
    return null
  }
}

const { platform, arch, report } = process
const hasPrebuiltAddon = platform === 'linux' && arch === 'x64' && report.getReport().header.glibcVersionRuntime
const manifest = hasPrebuiltAddon && findRocksdb()
if (manifest) {
  const changed = { ...require(manifest), prebuild: { test: 'package.json' } }
  // Replaced and not overwritten, since a package manager may share the file with other projects by a hard link.
  writeFileSync(`${manifest}.new`, JSON.stringify(changed, null, 2))
  renameSync(`${manifest}.new`, manifest)
}
