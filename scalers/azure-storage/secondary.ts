// An account's secondary region is copied to in the background, and may be minutes behind even while all is well.
import type { Measurement } from "../kit/index.js";

/** An account's name has no hyphen. A DNS zone or `privatelink` may come before the service. */
const SECONDARY_HOST = /^[a-z\d]+-secondary\.([a-z\d]+\.)?(queue|blob)\./;

const lowerBound =
  "the storage account's secondary endpoint may be minutes behind; name its primary endpoint";

export const boundIfSecondary = ({ hostname }: URL, measured: Measurement): Measurement =>
  SECONDARY_HOST.test(hostname) ? { ...measured, lowerBound } : measured;
