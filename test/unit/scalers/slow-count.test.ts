import { expect, test } from "vitest";
import { countUpTo, withLimit } from "../../../scalers/kit/sql/slow-count.js";
import { mssql } from "../../../scalers/mssql/index.js";

test.each([
  [
    "SELECT count(*) FROM jobs WHERE a = 'b';\r\n",
    withLimit,
    "SELECT 1 AS counted FROM jobs WHERE a = 'b'\nLIMIT 10",
  ],
  [
    "select COUNT( j.id ) as n from jobs j -- all",
    withLimit,
    "SELECT j.id AS counted from jobs j -- all\nLIMIT 10",
  ],
  ["SELECT count(1) FROM jobs", mssql.firstRows, "SELECT TOP (10) 1 AS counted FROM jobs\n"],
])("%j can stop at a limit", (sql, dialect, rows) =>
  expect(countUpTo(sql, 10, dialect)).toBe(`SELECT count(counted) FROM (${rows}) first_rows`),
);

test.each([
  "SELECT count(*) / 16 FROM jobs",
  "SELECT 100 - count(*) FROM jobs",
  "SELECT count(DISTINCT owner) FROM jobs",
  "SELECT count(*) FILTER (WHERE due) FROM jobs",
  "SELECT count(*) AS value, queue FROM jobs",
  "SELECT count(*) FROM jobs GROUP BY queue",
  "SELECT count(*) FROM jobs HAVING count(*) < 5",
  "SELECT count(*) FROM jobs UNION ALL SELECT 0",
  "SELECT count(*) FROM jobs; SELECT 1",
  '{"state": "new"}',
])("%s cannot", (sql) => expect(countUpTo(sql, 10, withLimit)).toBeUndefined());
