/** Makes a script, arguments or claims fit for the audit log: credentials redacted, masks applied, and cut into lines. */
import type { Caller } from '../../api/caller.ts';
import type { Mask } from '../../api/snapshot.ts';
import { decoded, type Chore, type Text } from '../../base/chore.ts';
import { parseExact } from '../../base/exact-json.ts';
import { deeperThan } from '../../base/json.ts';
import type { Logger } from '../../base/log.ts';
import type { Inventory } from '../config/inventory.ts';
import { MAX_DEPTH } from '../gate/rego/values.ts';
import { MaskFailed } from '../masks/failed.ts';
import { maskJson, maskText } from '../masks/masker.ts';
import {
  printed,
  withheld,
  type DetailField,
  type DetailPrinter,
  type PrintedDetail,
} from '../telemetry/detail-text.ts';
import { bearerOf } from '../upstream/identity/bearer.ts';
import { REDACTED, redactJson, redactText } from '../upstream/secrets/redactor.ts';
import { redactUnmarkedJson, redactUnmarkedText } from '../upstream/secrets/unmarked.ts';
import { failureOfThrown } from './failures.ts';
import type { KeyedMask, Masking } from './masking.ts';

/** Redacting can take this many times as long as masking, so only a short text stays on the main thread. */
const COST = 4;
const NO_MASK: Mask = { detect: [], fields: [], patterns: [] };

interface Detail {
  field: DetailField;
  text: Text;
  secrets: string[];
  /** The caller's own. It is not among the secrets, whose spellings are kept for the next time. */
  token?: string;
  masking?: KeyedMask;
}

export const PRINT_DETAIL: Chore<Detail, PrintedDetail> = {
  name: 'print audit detail',
  patient: true,
  run({ field, text: given, secrets, token, masking }) {
    // Groups say who the caller is, as the subject does, and a replay needs them as they are.
    if (field === 'groups') return printed(field, decoded(given), true);
    const text = token ? decoded(given).replaceAll(token, REDACTED) : decoded(given);
    const json = field === 'script' ? undefined : asJson(text);
    try {
      if (json === undefined) {
        const redacted = redactUnmarkedText(secrets.length > 0 ? redactText(text, secrets) : text, field === 'script');
        return printed(field, masking ? maskText(redacted, masking.mask, masking.key) : redacted, false);
      }
      const known = redactJson(json, secrets);
      if (known.exposed) return withheld(field, 'a credential is one of its keys or numbers');
      const redacted = redactUnmarkedJson(known.json);
      return printed(field, masking ? maskJson(redacted, masking.mask, masking.key) : redacted, true);
    } catch (error) {
      if (error instanceof MaskFailed) return withheld(field, `a mask failed on it: ${error.message}`);
      throw error;
    }
  },
};

/** On one line. The arguments of a refused call may be anything, and are then recorded as text. */
function asJson(text: string): string | undefined {
  try {
    const { value, json } = parseExact(text);
    return deeperThan(MAX_DEPTH, value) ? undefined : json;
  } catch (error) {
    if (error instanceof SyntaxError || error instanceof RangeError) return undefined;
    throw error;
  }
}

/** A script can pass a value from any reply to any tool, so all of a caller's masks apply, and every credential counts. */
export function detailPrinter({
  inventory,
  masking,
  log,
}: {
  inventory: Inventory;
  masking: Masking;
  log: Logger;
}): DetailPrinter {
  return async (field: DetailField, text: Text, caller: Caller) => {
    try {
      const { mask } = inventory.access(caller);
      const detail: Detail = { field, text, secrets: inventory.secrets, token: bearerOf(caller)?.token };
      if (mask) detail.masking = { mask, key: await masking.key() };
      return await masking.run(PRINT_DETAIL, detail, mask ?? NO_MASK, caller.subject, text.length * COST);
    } catch (error) {
      return withheld(field, `it could not be redacted (${failureOfThrown(error, log).code})`);
    }
  };
}
