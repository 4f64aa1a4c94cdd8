import { checkName } from './values.ts'

const variableName = /^[A-Za-z_]\w*$/

export function isCredentialRefName(name: string): boolean {
  return variableName.test(name)
}

export function credentialRef(name: string): string {
  return checkName('credential reference', name, variableName)
}
