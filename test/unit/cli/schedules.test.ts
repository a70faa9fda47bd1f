// `check` and `query` show what schedules will do.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { queryFiles } from "../../../src/diagnosis/query.js";
import { projectRoot } from "../../lab/bundle.js";
import { folderWith } from "../../lab/command.js";
import { clusterScalingSchedule, externalMetric, scaledJob, scalingSchedule } from "../../lab/objects.js";
import { checked } from "./fixtures.js";

const example = join(projectRoot, "examples/cluster/schedule.yaml");
const cron = {
  type: "cron",
  metadata: { timezone: "UTC", start: "0 0 * * *", end: "0 12 * * *", desiredReplicas: "8" },
};

async function query(name, path, time) {
  const options = { filename: [path], at: Date.parse(time), running: 1, pending: 0, backendTimeout: 3_000 };
  const { lines, pauses = [] } = await queryFiles(name, options, () => {});
  return [...lines, ...pauses].join("\n");
}

test.for([
  [
    "2027-01-04T12:00:00Z",
    /\(idle\)\nThe HPA keeps between 4 and 20 replicas.\nAt least 4 by the window day/,
  ],
  [
    "2027-01-04T19:30:00Z",
    /8 replicas \(active\)\nThe HPA keeps between 8 and 20.*\nNo window is open; .* 2027-01-04T21:00:00Z/,
  ],
  ["2027-01-05T09:00:00Z", /\(idle\)\nPaused by the window upgrade/],
])("query --at %s", async ([time, expected]) =>
  expect(await query("reports", example, time)).toMatch(expected),
);

test("the page shows what query prints", async () =>
  expect(readFileSync(join(projectRoot, "docs/schedules.md"), "utf8")).toContain(
    `${await query("reports", example, "2027-01-04T22:30:00+01:00")}\n\`\`\``,
  ));

test("query --at limits a ScaledJob's Jobs, and finds an ExternalMetric paused by its namespace's labels", async () => {
  const window = { name: "w", from: "2027-01-04T00:00:00Z", until: "2027-01-05T00:00:00Z" };
  const jobs = folderWith({
    "a.json": [scaledJob("work", [cron]), scalingSchedule("s", [{ ...window, maxReplicas: 3 }])],
  });
  expect(await query("work", jobs, "2027-01-04T06:00:00Z")).toContain("would start 2 Jobs");

  const metrics = folderWith({
    "a.json": [
      { apiVersion: "v1", kind: "Namespace", metadata: { name: "default", labels: { env: "live" } } },
      externalMetric("load", { ...cron, metadata: { ...cron.metadata, end: "59 23 * * *" } }),
      clusterScalingSchedule("s", [{ ...window, pause: true }], {
        namespaceSelector: { matchLabels: { env: "live" } },
      }),
    ],
  });
  await expect(query("load", metrics, "2027-01-04T06:00:00Z")).rejects.toThrow("paused by the window w");
  expect(await query("load", metrics, "2027-01-05T06:00:00Z")).toMatch(/^load \d$/);
});

test("query takes a time with a space or a bare offset, and names a schedule that it must leave out", async () => {
  const filesWith = (until) =>
    folderWith({
      "a.json": [scaledJob("work", [cron]), scalingSchedule("s", [{ name: "w", until, maxReplicas: 3 }])],
    });
  for (const until of ["2027-01-05 08:00:00Z", "2027-01-05T09:00:00+0100"])
    expect(await query("work", filesWith(until), "2027-01-05T07:59:00Z")).toContain("would start 2 Jobs");

  const warnings = [];
  await queryFiles("work", { filename: [filesWith("Friday")], backendTimeout: 3_000 }, (line) =>
    warnings.push(line),
  );
  expect(warnings).toEqual([expect.stringMatching(/^ScalingSchedule s is left out: .*until must be a time/)]);
});

test("check notes each window, and what each selected object gets", async () => {
  const { lines } = await checked(readFileSync(example, "utf8"), { at: Date.parse("2027-01-04T12:00:00Z") });
  expect(
    lines.filter((line) => line.includes("note schedule")).map((line) => line.replace(/.*?schedule: /, "")),
  ).toEqual([
    "the window day is open until 2027-01-04T17:00:00Z: at least 4",
    "the window night opens at 2027-01-04T21:00:00Z: at most 0",
    "the window upgrade opens at 2027-01-05T08:00:00Z: paused",
    expect.stringContaining("At least 4 by the window day of ScalingSchedule office-hours"),
  ]);
});

test("a floor above an object's maximum is shown as what is in force, and check warns of it", async () => {
  const text = readFileSync(example, "utf8").replace("minReplicas: 4", "minReplicas: 40");
  const noon = "2027-01-04T12:00:00Z";
  expect(await query("reports", folderWith({ "a.yaml": text }), noon)).toMatch(
    /between 20 and 20 replicas.\nAt least 20 by the window day .*; the 40 that it asks for is above maxReplicaCount/,
  );
  const { lines } = await checked(text, { at: Date.parse("2027-01-03T12:00:00Z") });
  expect(lines.join("\n")).toMatch(
    /warning trap: .*day .* at least 40, but ScaledObject reports stops at its maximum of 20/,
  );
});

test("check names a mistake in a window, and a schedule that selects nothing", async () => {
  const window = { name: "w", until: "2027-01-05T00:00:00Z", pause: true };
  const { lines } = await checked([
    scalingSchedule("bad", [{ ...window, until: "Friday" }]),
    scalingSchedule("lone", [window]),
  ]);
  expect(lines.join("\n")).toMatch(
    /error invalid: spec.windows\[0\].until must be a time[^]*selects none of the objects/,
  );
});
