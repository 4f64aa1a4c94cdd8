// Importing this loads esbuild. The supervisor imports bundler.ts instead.
export { bundlePlugin } from './bundle.ts'
export { Bundler } from './bundler.ts'
export { buildLibraries } from './libraries.ts'
export type { Bundle, BundleOptions, CellKind } from './types.ts'
