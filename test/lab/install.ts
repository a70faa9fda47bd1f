// Runs once before the test files, which would otherwise race to install.
export { installPrograms as setup } from "./programs.js";
