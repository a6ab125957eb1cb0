// The fewest colours for a graph of five nodes. The script tries one, two, then three, in one round trip.
const edges = ['1-2', '1-3', '2-3', '2-4', '3-5', '4-5'].map((edge) => edge.split('-'));
const constraints = edges.map(([a, b]) => `constraint colour[${a}] != colour[${b}];`).join('\n');

for (let colours = 1; colours <= 5; colours++) {
  const model = `array[1..5] of var 1..${colours}: colour;\n${constraints}\nsolve satisfy;`;
  const { solution } = await tools.minizinc.solve_constraint({ problem: { model } });
  if (solution) {
    console.log(JSON.stringify({ colours, colour: solution.colour }));
    break;
  }
}
