import { afterAll } from "vitest";
import { stopEverything } from "./processes.js";

afterAll(stopEverything);
