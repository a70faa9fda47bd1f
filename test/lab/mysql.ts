// What MySQL's and MariaDB's tests of a replica share.
import { expect, onTestFinished, test } from "vitest";
import { mysql } from "../../scalers/mysql/index.js";
import { startRelay } from "./relay.js";
import { opened } from "./trigger-reads.js";

/**
 * `start(id)` gives a new server's `{ port, admin }`, with a binary log. `dialect` has the privilege to `monitor`, and
 * the statements to `follow(port)` a source, to `delay` by an hour, and to `start` and `stop` following.
 */
export function replicaTest(start, dialect) {
  test(
    "a replica gives a lower bound only while it is cut off, stopped or behind",
    { timeout: 200_000 },
    async () => {
      const [source, replica] = await Promise.all([start(11), start(12)]);
      const link = await startRelay(() => source.port);
      onTestFinished(() => [link.refuse(), source.admin.destroy(), replica.admin.destroy()]);
      await source.admin
        .query(`CREATE USER copier IDENTIFIED BY 'pw'; GRANT REPLICATION SLAVE ON *.* TO copier;
      CREATE DATABASE copied; CREATE TABLE copied.jobs (n INT PRIMARY KEY); INSERT INTO copied.jobs VALUES (1);
      CREATE USER plain IDENTIFIED BY 'pw'; GRANT SELECT ON copied.* TO plain;
      CREATE USER monitor IDENTIFIED BY 'pw'; GRANT SELECT ON copied.* TO monitor;
      GRANT ${dialect.monitor} ON *.* TO monitor`);
      await replica.admin.query(`SET GLOBAL read_only = 1; ${dialect.follow(link.port)}; ${dialect.start}`);

      const as = (user, { port }) =>
        opened(mysql, {
          metadata: { query: "SELECT count(*) FROM jobs" },
          auth: { connectionString: `${user}:pw@tcp(127.0.0.1:${port})/copied` },
        });
      const [monitor, plain] = [await as("monitor", replica), await as("plain", replica)];
      let minutes = 0;
      // By this clock every verdict has expired.
      const later = { now: () => 60_000 * ++minutes };
      async function reads(value, cause) {
        const samples = [{ value }];
        await expect
          .poll(() => monitor.read(later), { timeout: 30_000, interval: 100 })
          .toEqual({ samples, lowerBound: cause && expect.stringMatching(cause) });
        expect(await plain.read(later)).toEqual({ samples });
      }
      await reads(1);
      expect(await (await as("monitor", source)).read()).toEqual({ samples: [{ value: 1 }] });

      link.refuse();
      await source.admin.query("INSERT INTO copied.jobs VALUES (2)");
      await reads(1, /not connected to its source/);
      await link.recover();
      await reads(2);

      // A change that was made ten minutes ago, and is the last: first it is late, and then the source is just idle.
      await replica.admin.query(`${dialect.stop}; ${dialect.delay(3600)}; ${dialect.start}`);
      await source.admin.query(
        `${dialect.backdate(600)}; INSERT INTO copied.jobs VALUES (3); SET timestamp = DEFAULT`,
      );
      await reads(2, /over 30 s behind/);
      await replica.admin.query(`${dialect.stop}; ${dialect.delay(0)}; ${dialect.start}`);
      await reads(3);

      await replica.admin.query(dialect.stop);
      await reads(3, /has stopped applying/);
      // A failover promotes it, and leaves its settings.
      await replica.admin.query("SET GLOBAL read_only = 0");
      await reads(3);

      await replica.admin.query(`INSERT INTO copied.jobs VALUES (4); ${dialect.start}`);
      await source.admin.query("INSERT INTO copied.jobs VALUES (4), (5)");
      await reads(4, /has stopped applying.*error 1062/);
    },
  );
}
