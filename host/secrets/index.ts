export { Credentials, type CredentialSource } from './credentials.ts'
export { minSecretLength, Redactor, type RedactingStream } from './redactor.ts'
