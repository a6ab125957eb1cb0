// The most valuable load that fits. tools.SERVER.TOOL gives the data itself.
const weights = [2, 3, 4, 5, 9];
const values = [3, 4, 8, 8, 10];
const capacity = 20;

const model = `
  array[int] of int: weight = ${JSON.stringify(weights)};
  array[int] of int: value = ${JSON.stringify(values)};
  array[index_set(weight)] of var 0..1: take;
  constraint sum(i in index_set(take))(weight[i] * take[i]) <= ${capacity};
  solve maximize sum(i in index_set(take))(value[i] * take[i]);`;

const { status, solution, objective } = await tools.minizinc.solve_constraint({ problem: { model } });
console.log(JSON.stringify({ status, take: solution.take, value: objective }));
