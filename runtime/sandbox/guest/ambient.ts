/** The part of the prelude that has no part in running a script: what is taken from the language, and what is added. */
import { installGlobals } from './globals.ts';
import { lockDown } from './lockdown.ts';

lockDown();
installGlobals();
