import { convert, type SelectorDefinition } from 'html-to-text'

const skipped = ['img', 'svg', 'nav', 'noscript', 'template', 'iframe', '[hidden]']

/** Links keep their addresses, made absolute. */
export function readableText(html: string, url: string): string {
  const pathRewrite = (path: string): string => URL.parse(path, url)?.href ?? path
  const selectors: SelectorDefinition[] = [
    ...skipped.map((selector) => ({ selector, format: 'skip' })),
    ...[1, 2, 3, 4, 5, 6].map((level) => ({ selector: `h${level}`, options: { uppercase: false } })),
    { selector: 'a', options: { hideLinkHrefIfSameAsText: true, pathRewrite } },
    { selector: 'a[href^="#"]', format: 'inline' },
    { selector: 'tr', format: 'block', options: { leadingLineBreaks: 1, trailingLineBreaks: 1 } },
    ...['td', 'th'].map((selector) => ({ selector, format: 'inlineSurround', options: { prefix: '| ', suffix: ' ' } })),
  ]
  return convert(html, { wordwrap: false, selectors, limits: { maxDepth: 200 } })
}
