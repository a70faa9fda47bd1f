import { useWorld } from "../faults/world.js";
import { testOutages } from "./long-outage.js";

testOutages(useWorld(), "silence");
