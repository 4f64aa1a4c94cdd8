// The build replaces this module by its value, so that neither the contracts nor TypeBox load at run time.
export { catalogue } from './compile.ts'
