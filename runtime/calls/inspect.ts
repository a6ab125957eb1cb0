/** All that is done to a reply's text. But for a mask's patterns it takes linear time, and runs on a worker if that is long. */
import type { Tool } from '@modelcontextprotocol/client';
import type { Failure } from '../../api/failure.ts';
import type { ToolLabel } from '../../api/snapshot.ts';
import { decoded, encodedIfLarge, type Chore, type Text } from '../../base/chore.ts';
import { membersText, onOneLine } from '../../base/json-text.ts';
import { MIB } from '../../base/units.ts';
import { toHeld, type HeldValue } from '../catalog/script-value.ts';
import { isListedWrapped, wrappedSchema } from '../catalog/wrapper.ts';
import type { GrantedRead } from '../gate/question.ts';
import { MaskFailed } from '../masks/failed.ts';
import { Masker } from '../masks/masker.ts';
import { maskResponse } from '../masks/reply.ts';
import { redactJson, type Redaction } from '../upstream/secrets/redactor.ts';
import { notMasked, type KeyedMask } from './masking.ts';
import { readForScript, readReadReply, type ReadResult } from './read-reply.ts';
import { addRedactionNote, setRedactionCount, takeRedactionNote } from './redaction-note.ts';
import { readReply, setContent, textBlock, typeOf, type FailedReply, type Result, type ToolResult } from './reply.ts';
import { blocksLeftOut, errorTextOf, toRawValue, toScriptValue } from './value.ts';
import { cuesIn } from './write-back.ts';

/** The server's name belongs to this hop, and the rest of `_meta` to the result. */
const SERVER_INFO_KEY = 'io.modelcontextprotocol/serverInfo';

/** What the revisions before 2026 gave for a resource that does not exist, and what has taken its place. */
export const NOT_FOUND = { legacy: -32002, modern: -32602 };

const EXPOSED: Failure = {
  code: 'tool_error',
  message: "The tool ran, but its reply is withheld: it has the server's credential as a key or a number.",
};

export type Form =
  /** `raw` is for `mcp.callTool`. */
  | { for: 'script'; raw: boolean }
  /** `modern` is for a client of the 2026 revision. */
  | { for: 'client'; modern: boolean };

/** What reading a reply needs to know of its tool, whose whole definition may be large. */
interface ToolTraits {
  isWrapped: boolean;
  isListedWrapped: boolean;
}

export interface Inspection {
  message: Text;
  secrets: string[];
  masking?: KeyedMask;
  tool: ToolTraits;
  /** Set if the call was about resources or prompts. */
  read?: GrantedRead & { server: string };
  form: Form;
}

/** A failure, or else the fields of the form that was asked for. */
export interface Inspected {
  failure?: Failure;
  /** The tool itself has said that it failed. */
  isError?: boolean;
  /** How many credentials were taken out. */
  redactions?: number;
  /** Set if there were any: what `write-back.ts` knows their marks by. */
  cues?: string[];
  /** How many values a mask hid. */
  marks?: number;
  /** Set if the failure is that of the mask. */
  isUnmasked?: true;
  /** The caller has taken these on by reading it. */
  labels?: ToolLabel[];
  /** For a script. */
  value?: HeldValue;
  /** Of a listing that has more pages. */
  nextCursor?: string;
  /** How many content blocks say something that `value` does not. */
  blocksLeftOut?: number;
  /** For a client, as JSON on one line: the members of the result and those of its `_meta`, or the upstream's error. */
  members?: Text;
  meta?: Text;
  error?: Text;
}

export const INSPECT: Chore<Inspection, Inspected> = {
  name: 'inspect',
  patient: true,
  consumes: ({ message }) => [message],
  run(inspection) {
    const { message, secrets, masking, form } = inspection;
    const { json, exposed, redactions } = redacted(decoded(message), secrets);
    if (exposed) return { failure: EXPOSED };
    if (!masking) return inForm(json, redactions, inspection);
    // After redaction, since a credential that a mask has changed a part of would not be recognised.
    const masker = new Masker(masking.mask, masking.key);
    const masked = maskedResponse(json, masker, form);
    if (typeof masked !== 'string') return { failure: masked, isUnmasked: true };
    return Object.assign(inForm(masked, redactions, inspection), { marks: masker.marks });
  },
};

function inForm(json: string, own: number, { tool, read, form }: Inspection): Inspected {
  const text = form.for === 'client' ? onOneLine(json) : json;
  const reply = read ? readReadReply(text, read) : readReply(text);
  const redactions = own + ('failure' in reply ? 0 : takeRedactionNote(reply));
  const cues = redactions > 0 ? cuesIn(json) : undefined;
  if ('failure' in reply) {
    const error = form.for === 'client' ? errorFor(reply, form.modern && read !== undefined) : undefined;
    return { failure: reply.failure, error, isError: reply.rpcCode !== undefined, redactions, cues };
  }
  if ('items' in reply) return { ...formOfRead(reply, read!, form, redactions), redactions, cues };
  const given = form.for === 'script' ? forScript(reply, tool, form) : forClient(reply, tool, form.modern, redactions);
  return Object.assign(given, { isError: reply.isError, redactions, cues });
}

export function toolTraits(tool: Tool): ToolTraits {
  return { isWrapped: wrappedSchema(tool) !== undefined, isListedWrapped: isListedWrapped(tool) };
}

export function sizeOf({ failure, value, members, meta, error }: Inspected): number {
  const lengthOf = (text: Text | undefined): number => text?.length ?? 0;
  return lengthOf(failure?.message) + lengthOf(value?.text) + lengthOf(members) + lengthOf(meta) + lengthOf(error);
}

/** Text that is not JSON cannot be redacted, so none of it is kept. */
function redacted(json: string, secrets: string[]): Redaction {
  try {
    return redactJson(json, secrets);
  } catch (error) {
    if (error instanceof SyntaxError) return { json: '', redactions: 0 };
    throw error;
  }
}

/** Nor can it be masked. */
function maskedResponse(json: string, masker: Masker, form: Form): string | Failure {
  try {
    return maskResponse(json, masker, form.for);
  } catch (error) {
    if (error instanceof SyntaxError) return '';
    if (error instanceof MaskFailed) return notMasked(error.message);
    throw error;
  }
}

function errorFor({ errorJson, rpcCode }: FailedReply, isModernRead: boolean): Text | undefined {
  const isOutdated = isModernRead && rpcCode === NOT_FOUND.legacy;
  return errorJson && encodedIfLarge(isOutdated ? errorJson.replace(`${rpcCode}`, `${NOT_FOUND.modern}`) : errorJson);
}

function formOfRead(
  result: ReadResult,
  read: NonNullable<Inspection['read']>,
  form: Form,
  redactions: number,
): Inspected {
  if (form.for === 'script') return readForScript(result, read.operation, read.server);
  if (redactions > 0) setRedactionCount(result, redactions);
  return asMembers(result);
}

function forScript(result: ToolResult, tool: ToolTraits, { raw }: Form & { for: 'script' }): Inspected {
  if (result.isError && !raw) return { failure: { code: 'tool_error', message: errorTextOf(result).slice(0, MIB) } };
  const value = raw ? toRawValue(result) : toScriptValue(result, tool.isWrapped);
  return { value: toHeld(value), blocksLeftOut: raw ? 0 : blocksLeftOut(result, value) };
}

function forClient(result: ToolResult, tool: ToolTraits, modern: boolean, redactions: number): Inspected {
  const { members, content, structured } = result;
  // Before 2026, structured content had to be an object. Any other is listed inside `{result}`, and follows it there.
  if (!modern && structured !== undefined && (structured[0] !== '{' || tool.isListedWrapped)) {
    members.set('structuredContent', { text: `{"result":${structured}}` });
    if (!content.some((block) => typeOf(block) === 'text')) setContent(result, [...content, textBlock(structured)]);
  }
  if (redactions > 0) addRedactionNote(result, redactions);
  return asMembers(result);
}

function asMembers({ members, meta }: Result): Inspected {
  meta?.delete(SERVER_INFO_KEY);
  return { members: encodedIfLarge(membersText(members)), meta: meta && encodedIfLarge(membersText(meta)) };
}
