/** Stands in for a test's context in a suite's `before`. What it gathers runs at the suite's end, last first. */
export function suiteScope(after) {
  const steps = [];
  after(async () => {
    for (const step of steps.reverse()) await step();
  });
  return { after: (step) => void steps.push(step) };
}
