// rhea, the AMQP 1.0 library under Azure's own SDKs. That SDK opens its own sockets, past the checks on addresses
// and sizes.
import rhea from "rhea";

interface Decoder {
  read_n(this: Decoder, count: number): unknown;
  read_array_items(this: Decoder, count: number, type: { width: number }): unknown;
}

const MOST_FIELDS = 256;
const MOST_PARTITIONS = 10_000;

function requireAtMost(most: number, count: number): void {
  if (count > most) throw new Error("the answer announces more items than it can need");
}

// rhea makes room for as many items as an answer announces, and ten bytes can announce four billion.
const decoder = (rhea.types as unknown as { Reader: { prototype: Decoder } }).Reader.prototype;
const original = { ...decoder };
decoder.read_n = function (count) {
  requireAtMost(MOST_FIELDS, count);
  return original.read_n.call(this, count);
};
decoder.read_array_items = function (count, type) {
  requireAtMost(type.width > 0 ? MOST_PARTITIONS : 1, count);
  return original.read_array_items.call(this, count, type);
};

export const newContainer = (): rhea.Container => rhea.create_container();
