import type { Dialect } from '../reading.js';
import { genai } from './genai.js';
import { openinference } from './openinference.js';

/** In the order tried. Vendors come first, since many also write some of the standard keys. */
export const DIALECTS: readonly Dialect[] = [openinference, genai];
