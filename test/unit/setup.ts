// Back-off and polls have jitter. With a seed, a test in simulated time takes the same course on every run.
import { beforeEach } from "vitest";
import { seededRandom } from "../lab/seeded-random.js";

const seed = () => void (Math.random = seededRandom(20_261));
seed();
beforeEach(seed);
