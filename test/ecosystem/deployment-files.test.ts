import { readdirSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { Child } from '../support/child'
import { installed } from './install'

const DOCKER = join(__dirname, '../../docker')

test('the compose file is valid', async () => {
  const { services } = JSON.parse(
    await new Child(installed.compose(), [
      '--file',
      join(DOCKER, 'compose.yaml'),
      'config',
      '--format',
      'json',
    ]).output(),
  )
  expect(Object.keys(services)).toEqual([
    'connect',
    'kafka',
    'postgres',
    'prometheus',
    'registry',
    'server-1',
    'server-2',
    'worker',
  ])
  expect(
    Object.values(services).flatMap(({ ports = [] }) => ports.filter(({ host_ip }) => host_ip !== '127.0.0.1')),
  ).toEqual([])
})

test.each(readdirSync(join(DOCKER, 'kubernetes')))('%s fits the schemas of Kubernetes', async (file) => {
  const validator = join(dirname(installed.python()), 'kubernetes-validate')
  const { code, stdout } = await new Child(validator, ['--strict', join(DOCKER, 'kubernetes', file)]).outcome()
  expect([code, stdout]).toEqual([0, expect.stringMatching(/^(INFO .* passed .*\n)+$/)])
})
