import { once } from 'node:events'
import { writeFileSync } from 'node:fs'
import { connect } from 'node:tls'
import { makeCertificate } from '../support/certificate'
import { deploymentTest } from '../support/deployment'

deploymentTest('a server and a worker take a renewed certificate, once its key fits it', async (deployment) => {
  const [first, renewed] = ['first', 'renewed'].map((name) => makeCertificate(name, 'IP:127.0.0.1'))
  const [tlsCert, tlsKey] = ['cert', 'key'].map((name) => deployment.dataDir(name))
  writeFileSync(tlsCert, first.cert)
  writeFileSync(tlsKey, first.key)
  const tls = ['--port', 0, '--tls-cert', tlsCert, '--tls-key', tlsKey]
  const processes = [
    deployment.process('server', ['--partitions', 1, '--data-dir', deployment.dataDir('server'), ...tls]),
    deployment.process('worker', ['--type', 'idle', '--exec', 'true', ...tls]),
  ]
  const allSay = (pattern) => Promise.all(processes.map((one) => one.says(pattern)))
  const ports = (await allSay(/listening on https:.*?:(\d+)/)).map(([, port]) => Number(port))
  const nameAt = async (port) => {
    const socket = connect({ host: '127.0.0.1', port, ca: [first.cert, renewed.cert] })
    await once(socket, 'secureConnect')
    const { subject } = socket.getPeerCertificate()
    // A process that is killed before it has read all would reset the connection.
    await once(socket.end().resume(), 'close')
    return subject.CN
  }

  writeFileSync(tlsCert, renewed.cert)
  await allSay(/the last good certificate stays in force/)
  expect(await Promise.all(ports.map(nameAt))).toEqual(['first', 'first'])

  writeFileSync(tlsKey, renewed.key)
  await allSay(/serving the renewed certificate/)
  expect(await Promise.all(ports.map(nameAt))).toEqual(['renewed', 'renewed'])
})
