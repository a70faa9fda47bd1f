import { expect, test } from "vitest";
import { parseInstant } from "../../../src/base/instant.js";

test.for([
  "2027-01-05T08:00:00Z",
  "2027-01-05 08:00:00Z",
  "2027-01-05t08:00:00.000z",
  "2027-01-05T09:00:00+01:00",
  "2027-01-05T09:00:00+0100",
  "2027-01-05 13:30:00 +0530",
  "2027-01-04 23:00:00-09",
  " 2027-01-05 08:00 UTC ",
])("%j is eight o'clock in UTC", (text) => expect(parseInstant(text)).toBe(Date.UTC(2027, 0, 5, 8)));

test.for([
  "2027-01-05 08:00:00",
  "2027-01-05",
  "2027-02-30T08:00:00Z",
  "2027-13-01T08:00:00Z",
  "2027-01-05T25:00:00Z",
  "2027-01-05 08:00 CST",
  "",
])("%j is refused", (text) => expect(parseInstant(text)).toBeUndefined());
