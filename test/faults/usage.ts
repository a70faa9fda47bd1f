import { fileURLToPath } from "node:url";
import { until } from "../lab/wait.js";

export const PRELOAD = ["--expose-gc", "--import", fileURLToPath(new URL("preload.js", import.meta.url))];

/** Of a replica that was started with `PRELOAD`, after a full garbage collection. */
export async function usageOf(replica) {
  const lines = () => replica.logs().match(/(?<=^usage ).*(?=\n)/gm) ?? [];
  const seen = lines().length;
  replica.process.signal("SIGUSR2");
  return JSON.parse(await until("a replica reports its usage", () => lines()[seen]));
}
