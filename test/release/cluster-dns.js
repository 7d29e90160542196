// Loaded into each pod's process, to resolve the names of Services from the JSON file that TEST_HOSTS names.
const dns = require('node:dns')
const { readFileSync } = require('node:fs')

const { lookup } = dns
dns.lookup = (name, ...rest) => {
  if (!name.endsWith('.svc')) return lookup(name, ...rest)
  const address = JSON.parse(readFileSync(process.env.TEST_HOSTS, 'utf8'))[name]
  if (address) return lookup(address, ...rest)
  process.nextTick(rest.at(-1), Object.assign(new Error(`no such name: ${name}`), { code: 'ENOTFOUND' }))
}
