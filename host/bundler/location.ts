// A bundled file still knows where it came from (`import.meta`, `__dirname`), but only relative to the plugin's folder.
// The folder itself is named once, on the first line, which the digest leaves out.
import { pathToFileURL } from 'node:url'

export const locationDefines = {
  'import.meta': '__cordon_file',
  __dirname: '__cordon_file.dirname',
  __filename: '__cordon_file.filename',
  'require.resolve': '__cordon_file.resolvePath',
}

const usesLocation = /import\s*\.\s*meta|__dirname|__filename|require\s*\.\s*resolve/
const prelude = /^var __cordon_file = \/\* @__PURE__ \*\/ __cordon_locate\("[^"]*"\);/

/** A path relative to the plugin's folder, as a relative URL in quotes. */
export function quotedUrl(name: string): string {
  return JSON.stringify(name.split('/').map(encodeURIComponent).join('/'))
}

/** Adds no line, so that errors keep their line numbers. */
export function withOwnLocation(source: string, name: string): string {
  if (!usesLocation.test(source)) return source
  return `var __cordon_file = /* @__PURE__ */ __cordon_locate(${quotedUrl(name)});${source.replace(/^#!/, '//')}`
}

const commonJsModule = /^( {2}"([^"\n]+)"\([\w, ]*\) \{)$([^]*?)^(?= {2}\}\n\}\);$)/gm

/** In a bundle, a `require` whose argument is computed would start from the entry. This adds no line either. */
export function withOwnRequires(bundle: string): string {
  return bundle.replace(commonJsModule, (whole, head: string, name: string, body: string) => {
    if (!/\b__require\((?!"[^"]*"\))/.test(body)) return whole
    // Some loaders of addons assign to it.
    return `${head} let __require = __cordon_createRequire(new globalThis.URL(${quotedUrl(name)}, __cordon_root));${body}`
  })
}

/** How far `withOwnLocation` moved this line's columns. */
export function addedColumns(lineText: string): number {
  return prelude.exec(lineText)?.[0].length ?? 0
}

/** A shipped bundle is built on another machine, so it cannot name its folder. */
export function rootUrl(root: string | undefined): string {
  return JSON.stringify(pathToFileURL(`${root ?? '/plugin'}/`).href)
}

/** `resolvePath` is only ever called in a worker, since its use rules out an isolate. */
export const locateFunction = `function __cordon_locate(name) {
  const { URL, decodeURIComponent } = globalThis, url = new URL(name, __cordon_root);
  const filename = decodeURIComponent(url.pathname), dirname = filename.slice(0, filename.lastIndexOf("/")) || "/";
  const resolvePath = (...args) => __cordon_createRequire(url).resolve(...args);
  const resolve = (id) => /^[./]|^\\w+:/.test(id) ? new URL(id, url).href : new URL(resolvePath(id), "file:").href;
  return { url: url.href, filename, dirname, resolve, resolvePath };
}`
