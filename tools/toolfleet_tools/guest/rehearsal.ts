// What a harness runs first, so that the real call finds the compiler started and every path warm.

export function run(input: { count: number }): { count: number } {
  return { count: input.count + 1 };
}
