import { appendFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

const RECORD = process.env.SOAK_RECORD ?? join(tmpdir(), "plimsoll-soak.jsonl");

/** Appends a JSON line at once, so that a long run can be followed, and leaves its figures even if it is cut short. */
export function record(what, figures) {
  appendFileSync(RECORD, `${JSON.stringify({ at: new Date().toISOString(), what, ...figures })}\n`);
}
