# The eight-state agent workflow of the AgentRuntime gem. Choose it with `declared: agent-workflow`, or copy and edit it.
# Few agents emit a span for planning or observing, so those states are optional. One that tags its replies
# (`[ACTION] plan`) is held to their order.
version: 1
initial: INTAKE
limit: 50
iteration: EXECUTE
states:
  INTAKE: { symbols: ["action:intake"], next: [PLAN], optional: true }
  PLAN: { symbols: ["action:plan"], next: [DECIDE, HALT], optional: true }
  DECIDE: { symbols: ["action:decide"], next: [EXECUTE, FINALIZE, HALT], optional: true }
  EXECUTE: { symbols: ["*"], next: [OBSERVE, FINALIZE, HALT] }
  OBSERVE: { symbols: ["action:observe"], next: [LOOP_CHECK], optional: true }
  LOOP_CHECK: { symbols: ["action:loop_check"], next: [EXECUTE, FINALIZE, HALT], optional: true }
  FINALIZE: { symbols: ["assistant:text", "action:finalize", "submit"], terminal: true }
  HALT: { symbols: ["action:halt"], terminal: true }
