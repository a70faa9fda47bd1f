// Named values in a real Postgres, for tests that only need a backend to say a number or to fail.
import { openNamespace } from "./namespace.js";
import { credentials, postgresTrigger } from "./objects.js";
import { startPostgres } from "./postgres.js";

export async function startLoads() {
  const postgres = await startPostgres();
  await postgres.sql("create table loads (name text primary key, value float8)");
  return {
    postgres,
    /** A namespace with the database's credentials, and values of its own. */
    async openNamespace(cluster, prefix) {
      const space = await openNamespace(cluster, prefix);
      await space.apply(credentials("db", { connection: postgres.url }));
      const key = (name) => `${space.namespace}/${name}`;
      const set = (value, name = "load") =>
        postgres.sql("insert into loads values ($1, $2) on conflict (name) do update set value = $2", [
          key(name),
          value,
        ]);
      return {
        ...space,
        set,
        /** NULL makes every read fail. */
        fail: (name) => set(null, name),
        trigger: (target = "1", name = "load") =>
          postgresTrigger(`select value from loads where name = '${key(name)}'`, target),
      };
    },
  };
}
