import { measureHpas } from "../hpa-syncs.js";

export default () => measureHpas(1);
