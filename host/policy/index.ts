export { GrantStore, type StoredGrant } from './grant-store.ts'
export { loadPolicy, type LoadedPolicy, type PolicyOptions } from './load.ts'
export { realPath } from './policy-file.ts'
export { trustedWorkspaceConfig, trustWorkspace, untrustWorkspace, type WorkspaceConfig } from './trust.ts'
