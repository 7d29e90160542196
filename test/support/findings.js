const { http } = require('./deployment')
const { until } = require('./until')

const findings = async (server, code) =>
  (await http(server, 'GET', '/status')).json.findings.filter((finding) => finding.code === code)
const finding = (server, code, test = () => true, timeoutMs) =>
  until(async () => (await findings(server, code)).find(test), timeoutMs)
const clears = (server, code) => until(async () => (await findings(server, code)).length === 0)

module.exports = { clears, finding, findings }
