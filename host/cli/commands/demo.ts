export async function main(): Promise<number> {
  throw new Error('This command is not written yet')
}
