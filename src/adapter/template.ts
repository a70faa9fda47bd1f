// The part of Go's text/template that prometheus-adapter's rules use: fields between << and >>.

export type TemplateValue = string | readonly string[] | ReadonlyMap<string, string>;
export type Shape = "text" | "list" | "map";

interface Action {
  field: string;
  /** A key of a map, or a place in a list. */
  key?: string;
  /** What Go prints for a key that the map lacks. */
  missing?: string;
}

export type Template = readonly (string | Action)[];

const FIELD = /^\.(\w+)(?:\.(\w+))?$/;
const INDEX = /^index\s+\.(\w+)\s+(?:"(\w*)"|`(\w*)`|(\d+))$/;

function parseAction(text: string, shapes: Readonly<Record<string, Shape>>): Action {
  const [, dotted, dottedKey] = FIELD.exec(text) ?? [];
  const [, indexed, quoted, backquoted, place] = INDEX.exec(text) ?? [];
  const field = dotted ?? indexed;
  const known = Object.keys(shapes).map((name) => `.${name}`);
  if (field === undefined) {
    const construct = text.includes("|") ? "a pipeline" : `"${/^[^\s(]*/.exec(text)?.[0]}"`;
    throw new Error(
      `${construct} in <<${text}>> is not supported; a template may use ${known.join(", ")} and index`,
    );
  }
  if (!Object.hasOwn(shapes, field))
    throw new Error(`there is no field .${field}; a template may use ${known.join(", ")}`);
  const key = dottedKey ?? quoted ?? backquoted;
  const shape = key !== undefined ? "map" : place !== undefined ? "list" : undefined;
  if (shapes[field] === "map" && !shape)
    throw new Error(`<<${text}>> needs a label, as in <<index .${field} "pod">>`);
  if (shape && shapes[field] !== shape)
    throw new Error(`<<${text}>> is wrong, as .${field} is not a ${shape}`);
  return { field, key: key ?? place, missing: dottedKey === undefined ? "" : "<no value>" };
}

/** Throws an error that names what is not supported. */
export function parseTemplate(source: string, shapes: Readonly<Record<string, Shape>>): Template {
  const [first = "", ...rest] = source.split("<<");
  const parts: (string | Action)[] = [];
  let text = first;
  for (const piece of rest) {
    const end = piece.indexOf(">>");
    if (end === -1) throw new Error("a << has no >>");
    const inside = piece.slice(0, end);
    // `<<- ` and ` ->>` take the white space beside them along.
    const [trimsBefore, trimsAfter] = [/^-\s/.test(inside), /\s-$/.test(inside)];
    const action = inside.slice(Number(trimsBefore), trimsAfter ? -1 : undefined).trim();
    parts.push(trimsBefore ? text.trimEnd() : text);
    if (!(action.startsWith("/*") && action.endsWith("*/"))) parts.push(parseAction(action, shapes));
    text = trimsAfter ? piece.slice(end + 2).trimStart() : piece.slice(end + 2);
  }
  return [...parts, text];
}

export const usesField = (template: Template, name: string): boolean =>
  template.some((part) => typeof part !== "string" && part.field === name);

function print(value: TemplateValue, { key, missing = "" }: Action): string {
  if (typeof value === "string") return value;
  if ("get" in value) return value.get(key ?? "") ?? missing;
  return key === undefined ? `[${value.join(" ")}]` : (value[Number(key)] ?? missing);
}

export const render = (template: Template, fields: Readonly<Record<string, TemplateValue>>): string =>
  template.map((part) => (typeof part === "string" ? part : print(fields[part.field] ?? "", part))).join("");
