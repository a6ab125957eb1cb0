/** The host's side of the standard library. */
import type { LibraryAnswer, LibraryFailure } from '../guest/bridge.ts';
import { BYTES_FUNCTIONS } from './bytes.ts';
import { CSV_FUNCTIONS } from './csv.ts';
import type { LibraryFunction, Input } from './library-function.ts';
import { ENCODING_FUNCTIONS } from './encoding.ts';
import { HTML_FUNCTIONS } from './html.ts';
import { checkDepth, NoRoom, Room, TooLarge } from './room.ts';
import { XML_FUNCTIONS } from './xml.ts';
import { YAML_FUNCTIONS } from './yaml.ts';

const FUNCTIONS: Record<string, LibraryFunction> = {
  ...ENCODING_FUNCTIONS,
  ...BYTES_FUNCTIONS,
  ...CSV_FUNCTIONS,
  ...YAML_FUNCTIONS,
  ...XML_FUNCTIONS,
  ...HTML_FUNCTIONS,
};

/** The least that the engine takes for each. */
const VALUE_BYTES = 8;
const OBJECT_BYTES = 40;

/** Options are a few names and numbers, and parsing them takes many times their length. */
const OPTION_CHARACTER_BYTES = 32;
const MAX_MESSAGE_LENGTH = 500;

export function callLibrary(name: string, input: Input, optionsJson: string, memoryBytes: number): LibraryAnswer {
  const work = new Room(memoryBytes);
  try {
    work.take(optionsJson.length * OPTION_CHARACTER_BYTES);
    const value = FUNCTIONS[name]!(input, JSON.parse(optionsJson) as never, work);
    weigh(value, new Room(memoryBytes), 0);
    return { value };
  } catch (error) {
    return error instanceof NoRoom ? { neededBytes: error.neededBytes } : { failure: failureOf(error as Error) };
  }
}

/** A value that is in two places is copied twice, so it weighs twice. */
function weigh(value: unknown, room: Room, depth: number): void {
  if (typeof value === 'string' || value instanceof Uint8Array) return room.take(VALUE_BYTES + value.length);
  if (typeof value === 'bigint') return room.take(VALUE_BYTES + value.toString(16).length);
  if (typeof value !== 'object' || value === null) return room.take(VALUE_BYTES);
  checkDepth(depth);
  room.take(OBJECT_BYTES);
  for (const item of Array.isArray(value) ? value : Object.values(value)) weigh(item, room, depth + 1);
}

function failureOf(error: Error): LibraryFailure {
  const message = error.message.slice(0, MAX_MESSAGE_LENGTH);
  const isTooLarge = error instanceof TooLarge || /^(?:Maximum call stack|Invalid string length)/.test(message);
  return isTooLarge ? { name: 'RangeError', message, code: 'too_large' } : { name: error.name, message };
}
