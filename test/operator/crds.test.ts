import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { crdFiles } from '../../scripts/crds.ts';

test('crds/ is what the schemas generate; `npm run crds` updates it', () => {
  for (const [path, text] of crdFiles()) assert.equal(readFileSync(path, 'utf8'), text);
});
