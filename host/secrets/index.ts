export { Credentials, type CredentialSource } from './credentials.ts'
export { longestSecret, minSecretLength, Redactor, type RedactingStream } from './redactor.ts'
export { SavedOutputs } from './saved-output.ts'
