// Apache Arrow's library believes the counts in a message, so 288 bytes that announce two billion columns make it
// use up the heap. This checks each count before the library sees it.
import { DictionaryBatch } from "apache-arrow/fb/dictionary-batch";
import { Message } from "apache-arrow/fb/message";
import { MessageHeader } from "apache-arrow/fb/message-header";
import { RecordBatch } from "apache-arrow/fb/record-batch";
import { Schema } from "apache-arrow/fb/schema";
import { tableFromIPC } from "apache-arrow/ipc/serialization";
import type { Table } from "apache-arrow/table";
import { ByteBuffer } from "flatbuffers";
import { MAX_RESPONSE_BYTES, misconfigured } from "../contract/index.js";
import { requireFewCells } from "./rows.js";

export interface ArrowMessage {
  header: Buffer;
  body: Buffer;
}

const MOST_COLUMNS = 256;

/** Returns `count`, or throws if it is not between 0 and `most`. */
function atMost(most: number, count: number | bigint | null): number {
  if (count === null || count < 0 || count > most) throw new RangeError("a count is out of range");
  return Number(count);
}

function checkSchema(schema: Schema, headerBytes: number): void {
  let texts = atMost(MOST_COLUMNS, schema.customMetadataLength());
  for (let at = atMost(MOST_COLUMNS, schema.fieldsLength()); at-- > 0;) {
    const field = schema.fields(at);
    if (field?.childrenLength() !== 0)
      throw misconfigured(
        "the answer has a list or a struct; select its number, as in selector_last(…)['value']",
      );
    texts += 1 + atMost(MOST_COLUMNS, field.customMetadataLength());
  }
  // Each name or note can point at the whole header.
  atMost(2 * MAX_RESPONSE_BYTES, texts * headerBytes);
}

function cellsIn(batch: RecordBatch, headerBytes: number): number {
  const rows = atMost(Infinity, batch.length());
  // A buffer takes 16 bytes to describe, and so does a column.
  const buffers = atMost(headerBytes / 16, batch.buffersLength());
  const columns = atMost(headerBytes / 16, batch.nodesLength());
  for (let at = 0; at < columns; at++) atMost(0, (batch.nodes(at)?.length() ?? -1n) - batch.length());
  for (let at = atMost(columns, batch.variadicBufferCountsLength()); at-- > 0;)
    atMost(buffers, batch.variadicBufferCounts(at));
  // Even an empty batch takes as long to load as ten rows do to read.
  return Math.max(rows, 10) * Math.max(columns, 1);
}

/** Throws the library's own errors too. */
export function tableOf(messages: readonly ArrowMessage[]): Table {
  let cells = 0;
  const stream = messages.flatMap((each, index) => {
    // An IPC stream has a message's length before it, and aligns its body to 8 bytes.
    const header = Buffer.concat([each.header], Math.ceil(each.header.length / 8) * 8);
    const message = Message.getRootAsMessage(new ByteBuffer(header));
    const type = message.headerType();
    if ((type === MessageHeader.Schema) !== (index === 0)) throw new RangeError("one schema must come first");
    atMost(4, message.customMetadataLength());
    if (type === MessageHeader.Schema) checkSchema(message.header(new Schema()) as Schema, header.length);
    else {
      const batch =
        type === MessageHeader.DictionaryBatch
          ? (message.header(new DictionaryBatch()) as DictionaryBatch).data()
          : (message.header(new RecordBatch()) as RecordBatch);
      requireFewCells((cells += cellsIn(batch as RecordBatch, header.length)));
    }
    // Bytes that the library does not take for this body would become a message that was not checked.
    const bodyBytes = atMost(index === 0 ? 0 : each.body.length, message.bodyLength());
    return [
      new Uint8Array(Int32Array.of(-1, header.length).buffer),
      header,
      each.body.subarray(0, bodyBytes),
    ];
  });
  return tableFromIPC(new Uint8Array(Buffer.concat(stream)));
}
