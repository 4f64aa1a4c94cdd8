/** Prints the head of a Markdown table, and gives the function that prints a row. */
export function table(...heads: string[]): (...cells: (string | number | undefined)[]) => void {
  const figure = (value: number): string => value.toFixed(Number.isInteger(value) || Math.abs(value) >= 100 ? 0 : 1)
  const row = (...cells: (string | number | undefined)[]): void =>
    console.log(`| ${cells.map((cell) => (typeof cell === 'number' ? figure(cell) : cell)).join(' | ')} |`)
  row(...heads)
  row('---', ...heads.slice(1).map(() => '--:'))
  return row
}

export const times = (ratio: number): string => `${ratio.toFixed(2)}×`

export function median(values: readonly number[]): number {
  return values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)]!
}

/** A run whose results are wrong is an error, never a figure. */
export function check(isRight: unknown, what: string): asserts isRight {
  if (!isRight) throw new Error(what.slice(0, 3000))
}
