// Four queens, none attacking another. mcp.callTool gives the raw MCP result.
const model = `
  int: n = 4;
  array[1..n] of var 1..n: row;
  constraint forall(i, j in 1..n where i < j)(row[i] != row[j] /\\ abs(row[i] - row[j]) != j - i);
  solve satisfy;`;

const result = await mcp.callTool('minizinc', 'solve_constraint', { problem: { model } });
console.log(JSON.stringify(result.structuredContent.solution));
