// In the bundle, `import()` of a CommonJS package has no named exports. Of this file, it does.
export { Composer, Lexer, Parser } from "yaml";
