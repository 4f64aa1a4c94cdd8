import { render } from 'preact'
import { App } from './app.tsx'
import './styles/base.css'
import './styles/shell.css'
import './styles/chat.css'
import './styles/inspect.css'

render(<App />, document.body)
