/** Whether `path` is `folder` or lies below it. Both must be absolute and normalised. */
export function isInside(folder: string, path: string): boolean {
  return path === folder || path.startsWith(folder.endsWith('/') ? folder : `${folder}/`)
}

/** The variable that tells an installed plugin's worker where its package is. */
export const packageVariable = 'CORDON_PLUGIN_PACKAGE'
