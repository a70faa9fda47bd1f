import {
  conflictingParameters,
  invalidParameter,
  type Measurement,
  missingParameter,
  type ReadContext,
  type TriggerContext,
} from "../contract/index.js";
import type { Operation } from "../kit/values/aggregate.js";
import type { Mode } from "./modes.js";
import type { RabbitValues } from "./parameters.js";

export const MAX_PAGE_SIZE = 500;
const MAX_NAME_BYTES = 255;

export interface Query {
  queueName: string;
  mode: Mode;
  excludeUnacknowledged: boolean;
  regex?: { operation: Operation; pageSize: number; ignoreNullValues: boolean };
}

export interface Broker {
  read(query: Query, context: ReadContext): Promise<Measurement>;
  close(): void | Promise<void>;
}

function checkTarget({ mode, value }: RabbitValues, { metadata, series }: TriggerContext): void {
  if (metadata.queueLength?.trim()) {
    if (mode === undefined && !metadata.value?.trim()) return;
    throw conflictingParameters(
      ["queueLength", "mode", "value"],
      "queueLength is the older form of mode and value; set one form only",
    );
  }
  // The default of 20 messages makes no sense as a rate or a ratio.
  if (series === "one" && (mode === undefined) !== (value === undefined)) {
    throw missingParameter(["mode", "value"], "mode and value must be set together");
  }
}

export function queryOf(values: RabbitValues, trigger: TriggerContext): Query {
  const { queueName, mode = "QueueLength", useRegex, operation, pageSize } = values;
  const excludeUnacknowledged = values.excludeUnacknowledged ?? !trigger.wantsWorkInProgress;
  checkTarget(values, trigger);
  if (pageSize < 1 || pageSize > MAX_PAGE_SIZE)
    throw invalidParameter("pageSize", `pageSize must be from 1 to ${MAX_PAGE_SIZE}`);
  if (!useRegex && Buffer.byteLength(queueName) > MAX_NAME_BYTES) {
    throw invalidParameter("queueName", `queueName must be at most ${MAX_NAME_BYTES} bytes long`);
  }
  return {
    queueName,
    mode,
    excludeUnacknowledged,
    regex: useRegex ? { operation, pageSize, ignoreNullValues: values.ignoreNullValues } : undefined,
  };
}
