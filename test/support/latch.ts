/** A tool handler that answers only once the test opens it, so that no test has to guess at time. */
export function latch() {
  let open;
  let opened = new Promise((resolve) => (open = resolve));
  const state = {
    waiting: 0,
    handler: async (args) => {
      state.waiting++;
      await opened;
      state.waiting--;
      return args;
    },
    /** Lets those who wait go, and holds those who come later. */
    open() {
      open();
      opened = new Promise((resolve) => (open = resolve));
    },
  };
  return state;
}
