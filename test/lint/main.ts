// Runs the usual linter of each language that ESLint does not cover, and the SDKs' type checkers. Each is installed when first needed.
import { execFileSync, spawnSync } from 'node:child_process'
import { join } from 'node:path'
import { installed, linters } from '../ecosystem/install'

const git = (...args) => execFileSync('git', args, { encoding: 'utf8' }).trim().split('\n')
const filesNamed = (pattern) => git('ls-files', '--cached', '--others', '--exclude-standard', pattern)
const shellScripts = git(
  'grep',
  '--untracked',
  '--files-with-matches',
  '--extended-regexp',
  '^#!.*\\b(ba)?sh$',
  '--',
  ':!*.md',
)

const outcomes = [
  [linters.ruff(), 'check', '--no-cache', '--config', join(__dirname, 'ruff.toml'), ...filesNamed('*.py')],
  [linters.checkstyle(), '-c', join(__dirname, 'checkstyle.xml'), ...filesNamed('*.java')],
  [linters.shellcheck(), ...shellScripts],
  [linters.mypy(), '--strict', '--cache-dir=/dev/null', '--python-version=3.10', 'sdks/python/src'],
  [installed.go(), '-C', 'sdks/go', 'vet', './...'],
  [installed.go(), '-C', 'bench/systems/go-worker', 'vet'],
  ['sh', '-c', '! "$0" -l sdks/go bench/systems/go-worker | grep .', join(installed.go(), '../gofmt')],
].map(([command, ...args]) => spawnSync(command, args, { stdio: 'inherit' }))

process.exitCode = outcomes.every(({ status }) => status === 0) ? 0 : 1
