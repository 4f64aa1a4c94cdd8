export type CellKind = 'isolate' | 'worker'

export interface BundleOptions {
  entry: string
  /** The plugin's folder. Unless the plugin is shipped, only its files and its dependencies can be imported. */
  root: string
  /** Chosen from what the code uses when left out. */
  cell?: CellKind
  /** An installed package, which has all its dependencies inside its folder. */
  sealed?: boolean
  /** One of Cordon's own plugins, bundled from the source tree. */
  shipped?: boolean
  /** Where `buildLibraries` wrote. The default is dist/libraries. */
  libraries?: string
}

export interface Bundle {
  cell: CellKind
  /** For an isolate, a script whose completion value is a promise of the namespace. For a worker, an ES module. */
  code: string
  /** The source files that went in, as absolute paths. */
  files: string[]
  /** `sha256:` and hex, of the code without what only says where the folder and the source lines are. */
  digest: string
}
