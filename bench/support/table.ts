/** Three significant digits, which is more than a benchmark on a shared machine has. */
export function figure(value: number): string {
  return Number(value.toPrecision(3)).toLocaleString('en-US', { maximumFractionDigits: 3 });
}

/** Prints a Markdown table, as the docs hold it. */
export function printTable(head: string[], rows: Array<Array<string | number>>): void {
  const line = (cells: Array<string | number>): string =>
    `| ${cells.map((cell) => (typeof cell === 'number' ? figure(cell) : cell)).join(' | ')} |`;
  console.log(['', line(head), `|---|${'--:|'.repeat(head.length - 1)}`, ...rows.map(line), ''].join('\n'));
}
