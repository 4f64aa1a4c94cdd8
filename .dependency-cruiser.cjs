// Imports point one way: kernel <- sdk <- policies, isolates <- host. Type-only imports count too.
const testCode = ['\\.test\\.ts$', '/fixtures/']
const ourCode = '^(kernel|sdk|policies|isolates|host|plugins|scripts|bench|tests|examples)/'

/** Of our own code, the files that match `path` import only what `allowed` matches. */
const layer = (name, path, allowed) => ({
  name,
  severity: 'error',
  from: { path, pathNot: testCode },
  to: { path: ourCode, pathNot: allowed },
})

module.exports = {
  forbidden: [
    layer('kernel-imports-only-itself', '^kernel/', '^kernel/'),
    layer('sdk-imports-only-kernel', '^sdk/', '^(sdk|kernel)/'),
    layer('policies-import-only-sdk-and-kernel', '^policies/', '^(policies|sdk|kernel)/'),
    layer('isolates-import-only-sdk-and-kernel', '^isolates/', ['^(isolates|sdk|kernel)/']),
    layer('host-imports-no-plugin', '^host/', '^(host|isolates|policies|sdk|kernel)/'),
    layer('plugins-import-only-sdk', '^plugins/([^/]+)/', ['^sdk/', '^plugins/($1|shared)/']),
    {
      name: 'kernel-uses-no-node-api',
      severity: 'error',
      from: { path: '^kernel/', pathNot: testCode },
      to: { dependencyTypes: ['core'] },
    },
    {
      name: 'supervisor-never-loads-isolated-vm',
      severity: 'error',
      from: { path: '^host/', pathNot: testCode },
      to: { path: 'node_modules/isolated-vm/', reachable: true },
    },
    {
      name: 'product-imports-no-test-code',
      severity: 'error',
      from: { pathNot: [...testCode, '^tests/'] },
      to: { path: testCode },
    },
    { name: 'every-import-resolves', severity: 'error', from: {}, to: { couldNotResolve: true } },
  ],
  options: {
    doNotFollow: { path: 'node_modules' },
    tsPreCompilationDeps: true,
    enhancedResolveOptions: {
      exportsFields: ['exports'],
      conditionNames: ['import', 'require', 'node', 'default', 'types'],
    },
  },
}
