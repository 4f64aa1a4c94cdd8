// Markdown as elements that we make ourselves. HTML in it stays text, an image is never loaded, and a link can only be
// to a web page or an address.
import { Lexer, type MarkedToken, type Token, type Tokens } from 'marked'
import { h, type ComponentChild, type VNode } from 'preact'
import { useMemo } from 'preact/hooks'
import { CopyButton, Text } from './basics.tsx'

/** Parsing can take quadratic time. */
const maxParsedCharacters = 100_000
const entities: Record<string, string> = { amp: '&', lt: '<', gt: '>', quot: '"', '#39': "'", nbsp: '\u00a0' }

export function Markdown({ text }: { text: string }): VNode {
  return useMemo(() => {
    try {
      if (text.length <= maxParsedCharacters) return <div class="markdown">{draw(Lexer.lex(text, { gfm: true }))}</div>
    } catch {
      // It is nested too deeply.
    }
    return <Text text={text} />
  }, [text])
}

export function Code({ code, language }: { code: string; language?: string }): VNode {
  return (
    <div class="code">
      <div class="row">
        <span class="grow clip">{language}</span>
        <CopyButton text={code} />
      </div>
      <Text text={code} />
    </div>
  )
}

function draw(tokens: Token[] = []): ComponentChild[] {
  return (tokens as MarkedToken[]).map(drawToken)
}

function drawToken(token: MarkedToken): ComponentChild {
  switch (token.type) {
    case 'space':
    case 'def':
      return null
    case 'text':
      return token.tokens
        ? draw(token.tokens)
        : token.text.replace(/&(amp|lt|gt|quot|#39|nbsp);/g, (_, name) => entities[name]!)
    case 'escape':
      return token.text
    case 'paragraph':
      return <p>{draw(token.tokens)}</p>
    case 'heading':
      return h(`h${Math.min(token.depth + 1, 6)}`, null, draw(token.tokens))
    case 'strong':
    case 'em':
    case 'del':
    case 'blockquote':
      return h(token.type, null, draw(token.tokens))
    case 'br':
    case 'hr':
      return h(token.type, null)
    case 'codespan':
      return <code>{token.text}</code>
    case 'code':
      return <Code code={token.text} language={token.lang} />
    case 'checkbox':
      return <input type="checkbox" checked={token.checked} disabled />
    case 'list': {
      const items = token.items.map((item) => <li>{draw(item.tokens)}</li>)
      return token.ordered ? <ol start={Number(token.start)}>{items}</ol> : <ul>{items}</ul>
    }
    case 'table':
      return table(token)
    case 'link':
      return link(token.href, draw(token.tokens))
    case 'image':
      return link(token.href, `[image: ${token.text}]`)
    default:
      return token.raw
  }
}

function link(href: string, words: ComponentChild): ComponentChild {
  const url = URL.parse(href)
  if (!url || !['http:', 'https:', 'mailto:'].includes(url.protocol) || url.origin === location.origin) return words
  return (
    <a href={url.href} title={url.href} target="_blank" rel="noopener noreferrer">
      {words}
    </a>
  )
}

function table({ header, rows }: Tokens.Table): VNode {
  const row = (cells: Tokens.TableCell[], tag: 'th' | 'td'): VNode => (
    <tr>{cells.map(({ tokens, align }) => h(tag, { style: { textAlign: align ?? 'left' } }, draw(tokens)))}</tr>
  )
  return (
    <table>
      <thead>{row(header, 'th')}</thead>
      <tbody>{rows.map((cells) => row(cells, 'td'))}</tbody>
    </table>
  )
}
