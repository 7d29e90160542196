/*! This bundle includes Preact, Copyright (c) 2015-present Jason Miller, under the MIT licence. */
import { render } from 'preact'
import { App } from './app'
import { keepRowsInPlace } from './state/steady-page'

const root = document.getElementById('app')!
render(<App />, root)
keepRowsInPlace(root)
