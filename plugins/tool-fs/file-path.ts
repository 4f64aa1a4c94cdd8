export const filePath = {
  type: 'string',
  required: true,
  description: 'Absolute, or relative to the workspace.',
} as const
