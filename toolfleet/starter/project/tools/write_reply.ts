export function run(input: { order: string; refund: number }) {
  const text = input.refund > 0
    ? `We have refunded $${input.refund.toFixed(2)} for order ${input.order}.`
    : `We cannot refund order ${input.order}.`;
  return { text };
}
