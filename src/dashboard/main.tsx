/*! This bundle includes Preact, Copyright (c) 2015-present Jason Miller, under the MIT licence. */
import { render } from 'preact'
import { App } from './app'

render(<App />, document.getElementById('app')!)
