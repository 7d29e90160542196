import { http } from './deployment'
import { until } from './until'

export const findings = async (server, code) =>
  (await http(server, 'GET', '/status')).json.findings.filter((finding) => finding.code === code)
export const finding = (server, code, test = () => true, timeoutMs) =>
  until(async () => (await findings(server, code)).find(test), timeoutMs)
export const clears = (server, code) => until(async () => (await findings(server, code)).length === 0)
