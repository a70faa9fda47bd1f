import type { Agent, AgentOptions } from "node:https";
import type { Agent as PlainAgent } from "node:http";

/**
 * Node takes its `error` listener off a socket when an answer ends. A request that is aborted at that very moment
 * still emits its error there, which would end the process. So each of this agent's sockets has a listener for good.
 */
export function keepAliveAgent(
  Kind: typeof Agent | typeof PlainAgent,
  options: AgentOptions = {},
): PlainAgent {
  const agent = new Kind({ ...options, keepAlive: true, timeout: 60_000 });
  const connect = agent.createConnection.bind(agent);
  agent.createConnection = (...given) => connect(...given)?.on("error", () => {});
  return agent;
}
