import { figure } from './table.ts';

const COLOURS = ['#1f6feb', '#8c959f', '#d0a215'];
const [WIDTH, LEFT, BAR_SPACE, BAR, GAP, TOP] = [720, 130, 510, 16, 14, 64];

/** An SVG of grouped bars. Each group has its own scale, since the workloads differ a thousandfold. */
export function barChart(title: string, series: string[], groups: Array<[name: string, values: number[]]>): string {
  const groupHeight = series.length * BAR + GAP;
  const legend = series.map(
    (name, index) =>
      `<rect x="${LEFT + index * 130}" y="36" width="12" height="12" fill="${COLOURS[index]}"/><text x="${LEFT + 18 + index * 130}" y="47">${name}</text>`,
  );
  const bars = groups.flatMap(([name, values], group) => [
    `<text x="${LEFT - 10}" y="${TOP + group * groupHeight + (series.length * BAR) / 2 + 4}" text-anchor="end">${name}</text>`,
    ...values.map((value, index) => {
      const [y, width] = [
        TOP + group * groupHeight + index * BAR,
        Math.round((value / Math.max(...values)) * BAR_SPACE),
      ];
      return `<rect x="${LEFT}" y="${y}" width="${width}" height="${BAR - 2}" fill="${COLOURS[index]}"/><text x="${LEFT + width + 6}" y="${y + 12}">${figure(value)}</text>`;
    }),
  ]);
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${WIDTH}" height="${TOP + groups.length * groupHeight}" font-family="sans-serif" font-size="13" fill="#24292f">`,
    '<rect width="100%" height="100%" fill="#fff"/>',
    `<text x="${LEFT}" y="22" font-size="15" font-weight="bold">${title}</text>`,
    ...legend,
    ...bars,
    '</svg>\n',
  ].join('\n');
}
