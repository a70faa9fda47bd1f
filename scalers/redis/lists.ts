// The size of a list, set, sorted set or hash.
import { integer, misconfigured, text, toMetricValue } from "../kit/index.js";
import { textOf } from "./protocol.js";
import { defineMeasure } from "./scaler.js";

const SIZE_COMMANDS = new Map([
  ["list", "LLEN"],
  ["set", "SCARD"],
  ["zset", "ZCARD"],
  ["hash", "HLEN"],
]);

export const listSize = defineMeasure({
  parameters: {
    listName: { schema: text(), doc: "The key of a list, set, sorted set or hash." },
    listLength: { schema: integer().default(5), role: "target", doc: "Items per replica." },
    activationListLength: {
      schema: integer().default(0),
      role: "activation",
      doc: "Active above this size.",
    },
  },
  metricName: ({ listName }) => listName && `redis-${listName}`,
  workInProgress: () => "omitted",
  example: { listName: "jobs" },
  cautions: [
    {
      text: "Redis does not tell an empty list from a missing key, so a mistyped listName or databaseIndex reads 0",
      severity: "note",
      when: () => true,
    },
  ],
  differences: [
    {
      text: "the user needs TYPE and the size command of the key's type, where KEDA needs EVAL",
      parameter: "username",
      when: ({ has }) => has("username"),
    },
  ],

  query: ({ listName }) => ({ key: listName }),

  async read(run, { key }) {
    const type = await run("TYPE", key);
    // Redis deletes a collection with its last item, so here a missing key does mean empty.
    if (type === "none") return { samples: [{ value: 0 }] };
    const command = SIZE_COMMANDS.get(textOf(type));
    if (!command) throw misconfigured(`the key "${key}" is not a list, set, sorted set or hash`);
    return { samples: [{ value: toMetricValue(await run(command, key), `the size of "${key}"`) }] };
  },
});
