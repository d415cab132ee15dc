// What the service says that a version can do. No tab offers anything else.

import { get, v1 } from "../api.js";

export const COVERAGE = 0.9;

export const abilitiesOf = (ref) => get(v1`models/${ref}/abilities?coverage=${COVERAGE}`);
