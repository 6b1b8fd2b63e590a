import { agent, chat, request, tool } from './spans.js';

let made = 0;

/** One request of finished, synthetic runs of a refund agent. A share of them skip the identity check. */
export function releaseRuns(
  version,
  count,
  { service = 'shop', environment, skipping = 0, llm = () => 'small', change = (spans) => spans } = {},
) {
  const spans = Array.from({ length: count }, (_, i) => {
    const trace = `release run ${made++}`;
    const skips = Math.floor((i + 1) * skipping) > Math.floor(i * skipping);
    const names = [...(skips ? [] : ['verify_identity']), 'get_order', 'issue_refund'];
    const whole = [
      ...names.map((name, n) => tool(name, { trace, at: 2 * n + 1, args: { n }, result: `result ${n}` })),
      chat({ trace, at: 20, text: 'Done.', attributes: { 'gen_ai.request.model': llm(i) } }),
      agent({ trace }),
    ];
    return change(whole, i, trace);
  });
  return request(spans.flat(), {
    'service.name': service,
    'service.version': version,
    'deployment.environment.name': environment,
  });
}
