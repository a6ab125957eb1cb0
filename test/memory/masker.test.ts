import assert from 'node:assert/strict';
import { hash } from 'node:crypto';
import { describe, test } from 'node:test';
import fc from 'fast-check';
import YAML from 'yaml';
import { MaskFailed } from '#runtime/masks/failed';
import { Masker, maskJson, maskText } from '#runtime/masks/masker';
import { maskResponse } from '#runtime/masks/reply';

const KEY = 'k'.repeat(22);
const MASK = { detect: ['email', 'card'], fields: ['ssn', 'date_of_birth'], patterns: ['EMP-\\d{6}'] };
const MARK = /\[masked:(\w+):[\da-f]{12}\]/g;

const masked = (text, mask = {}) => maskText(text, { ...MASK, ...mask }, KEY);
/** With each mark as `<kind>`. */
const shape = (text, mask = {}) => masked(text, mask).replace(MARK, '<$1>');
const base64 = (text, encoding: any = 'utf8') => Buffer.from(text, encoding).toString('base64');

function table(rows) {
  for (const [text, expected = text] of rows) assert.equal(shape(text), expected);
}

describe('masks', () => {
  test('addresses are found as people and servers write them', () => {
    table([
      ['Write to ann@example.com.', 'Write to <email>.'],
      ["'Ann' <o'neil+x@mail.example.co.uk>, 'b@x.io'", "'Ann' <<email>>, '<email>'"],
      ['mailto:josé@müller.de?subject=x', 'mailto:<email>?subject=x'],
      ['请联系ann@example.com获取', '请联系<email>获取'],
      ['用户@例子.广告', '<email>'],
      ['/users?a=1&email=ann%40example.com&b=2', '/users?a=1&email=<email>&b=2'],
      ['<td>ann&#64;example&#x2e;com</td>', '<td><email></td>'],
      ['cut off: ...x\\nann\\u0040example.com", "b', 'cut off: ...x\\n<email>", "b'],
      ['?next=%2Fu%253Fto%253Dann%2540example.com ann&amp;#64;example.com', '?next=%2Fu%253Fto%253D<email> <email>'],
      ['react@18.2.0, @ann and a@b'],
    ]);
  });

  test('a card is found by its checksum, and other numbers are left', () => {
    table([
      ['card4111111111111111.', 'card<card>.'],
      ['4111 1111 1111 1111 12/29, 3782-822463-10005', '<card> 12/29, <card>'],
      ['order 2027 4111 1111 1111 1111 123', 'order 2027 <card> 123'],
      ['4111111111111111 5555555555554444', '<card> <card>'],
      ['50%4111111111111111', '50%<card>'],
      ['[4111 1111 1111 1111]', '[<card>]'],
      ['{"a": 4111 1111 1111 1111}', '{"a": <card>}'],
      ['[4111111111111111, 4.111111111111111e15, 4111111111111111.0]', '["<card>", "<card>", "<card>"]'],
      ['4111111111111112'],
      ['{"at": 1798913380003, "ratio": 0.4111111111111111, "id": 9007199254740993, "x": 1.0}'],
      ['sha e3b0c442f4111111111111111ae41e4649b934ca'],
    ]);
  });

  test('a field is masked whole, at any depth and in any spelling of its name', () => {
    table([
      [
        '{"a":[{"SSN":"1","dateOfBirth":{"y":1990}}],"ssn":7}',
        '{"a":[{"SSN":"<field>","dateOfBirth":"<field>"}],"ssn":"<field>"}',
      ],
      ['{"\\u0073sn": "1", "ssn": null, "ssn_kind": "x"}', '{"\\u0073sn": "<field>", "ssn": null, "ssn_kind": "x"}'],
      ['Found:\n```json\n{"ssn": 1}\n```', 'Found:\n```json\n{"ssn": "<field>"}\n```'],
      ['{"u.ssn": 1, "u_ssn": 2}', '{"u.ssn": "<field>", "u_ssn": 2}'],
      ['{"ssn":1}\r\n{"ssn":2}\r\n', '{"ssn":"<field>"}\r\n{"ssn":"<field>"}\r\n'],
      ['\ufeff{"mean": NaN, "ssn": "1"}', '\ufeff{"mean": NaN, "ssn": "<field>"}'],
      ['{"a": "b", "ssn": "123-45', '{"a": "b", "ssn": "<field>'],
      ['{"ssn": 123-45-6789, "b": {"ssn": {"x": "1', '{"ssn": <field>, "b": {"ssn": <field>'],
      ['{"a": undefined, "ssn": {"x": "1"}, "b": 2}', '{"a": undefined, "ssn": <field>, "b": 2}'],
      ["[{'ssn': '123', 'b': None}]", "[{'ssn': '<field>', 'b': None}]"],
      [
        '- name: Ann\r\n  ssn: 123 45\r\nDate of birth: May 1, 1990',
        '- name: Ann\r\n  ssn: <field>\r\nDate of birth: <field>',
      ],
      ['The ssn is not shown.'],
    ]);
  });

  test('a field is found in logs, URLs, printed objects, XML and YAML', () => {
    table([
      ['user=ann ssn=078-05 --date-of-birth="May 1" ok', 'user=ann ssn=<field> --date-of-birth="<field>" ok'],
      ['["https://x.test/?ssn=078%2D05&a=1"]', '["https://x.test/?ssn=<field>&a=1"]'],
      ['Name: Ann, SSN: 078 05, Age: 3', 'Name: Ann, SSN: <field>, Age: 3'],
      ['{ a: 1, ssn: "078, 05" } {a:1,ssn:"078"}', '{ a: 1, ssn: "<field>" } {a:1,ssn:"<field>"}'],
      ["Row(name='Ann', ssn='078')", "Row(name='Ann', ssn='<field>')"],
      ['<u><ssn>078</ssn><p:SSN t="x">[05</p:SSN></u>', '<u><ssn><field></ssn><p:SSN t="<field>"><field></p:SSN></u>'],
      ['ssn: |\r\n  078\r\n\r\n  05\r\nb: 1', 'ssn: |\r\n  <field>\r\nb: 1'],
      ['- ssn:\n  - 078\n  - 05\n  b: 1', '- ssn:\n  <field>\n  b: 1'],
      ['<a>&lt;ssn&gt;078&lt;/ssn&gt;</a>', '<a>&lt;ssn&gt;<field>&lt;/ssn&gt;</a>'],
      ['- ssn:\n  b: 1\n- c: 2'],
      ['a has_ssn=1, urn:ssn:1, if (a.ssn==1), usage: get <ssn> <id>, <ssn/>x</u>'],
    ]);
  });

  test("a field's value is masked to its end, however it is laid out", () => {
    table([
      ['<r><ssn><![CDATA[0</ssn>78]]></ssn><b>1</b></r>', '<r><ssn><field></ssn><b>1</b></r>'],
      ['<ssn><!-- c --><dateOfBirth>1</dateOfBirth><v>2</v></ssn>3', '<ssn><field></ssn>3'],
      ['get <ssn> from <![CDATA[<ssn>1</ssn>]]>', 'get <ssn> from <![CDATA[<ssn><field></ssn>]]>'],
      [`<ssn xmlns="a:b" value="1>2" use='x' />3`, `<ssn xmlns="a:b" value="<field>" use='<field>' />3`],
      ['<r>\n <ssn>\n  <a>1</a>\n  <b>2', '<r>\n <ssn><field>'],
      ['ssn:   # US only\n  n: 078\n# old\n  m: 05\n# next\nb: 1', 'ssn:   <field>\n# next\nb: 1'],
      ['ssn: &a !!seq\n- 078\n-\n  05\nb: 1', 'ssn: <field>\nb: 1'],
      ['SSN: 078\n  05\n- a note', 'SSN: <field>\n- a note'],
      ['ssn: "078-\r\n  05"\r\nb: 1', 'ssn: "<field>"\r\nb: 1'],
      ['SSN="078\n05"\nB=1', 'SSN="<field>"\nB=1'],
      ["{\n  ssn: '078',\n  b: 1\n}", "{\n  ssn: '<field>',\n  b: 1\n}"],
      ['a, ssn: "07\nb, ssn: "05"', 'a, ssn: "<field>\nb, ssn: "<field>"'],
      [
        "U(date_of_birth=date(1990, 5, 1), b=2) {'ssn': P { a: 1, b: ')' }}",
        "U(date_of_birth=<field>, b=2) {'ssn': <field>}",
      ],
      ['Got {"a": 1,\n "ssn": 078, "b": 2}', 'Got {"a": 1,\n "ssn": <field>, "b": 2}'],
      ['{ ssn: \x1b[33m78\x1b[39m, b: 2 }', '{ ssn: \x1b[33m<field>, b: 2 }'],
      ['{a: 1, ssn: 078\n    05, b: 2}', '{a: 1, ssn: <field>, b: 2}'],
      [
        '`ssn`: 078\n<b>SSN:</b> 05\nAnn, __SSN__: 1, x: 2',
        '`ssn`: <field>\n<b>SSN:</b> <field>\nAnn, __SSN__: <field>, x: 2',
      ],
      ['ok \x1b[3mssn\x1b[0m=\x1b[1;2m078 b', 'ok \x1b[3mssn\x1b[0m=\x1b[1;2m<field> b'],
    ]);
  });

  test('a value with commas, spaces or line breaks of its own is masked whole', () => {
    table([
      ['A, SSN: 120,500, Date of birth: May 5, 1990, at: 1', 'A, SSN: <field>, Date of birth: <field>, at: 1'],
      ['U(a=1, ssn=(555) 123 x) ssn=+1 (555) 12-3 b=2', 'U(a=1, ssn=<field>) ssn=<field> b=2'],
      ["{'ssn': 'one '\n        'two',\n 'b': 1}", "{'ssn': '<field>',\n 'b': 1}"],
      ["{b'ssn': b'a), b: c'} { ssn: `a, b: c` }", "{b'ssn': <field>} { ssn: <field> }"],
      ['{:ssn=>"078"} {Name:Ann SSN:078 B:1}', '{:ssn=>"<field>"} {Name:Ann SSN:<field> B:1}'],
      ['1,"{""ssn"": ""0, \\""7"", ""b"": {""ssn"":5}}"', '1,"{""ssn"": ""<field>"", ""b"": {""ssn"":<field>}}"'],
      ['A, SSN: ```078```', 'A, SSN: <field>'],
      ['ssn: x\n  a: 1\nssn = {\na: 1,\n\nb: 2\n}', 'ssn: <field>\nssn = <field>'],
      ["u.ssn = 1\n{'u.ssn': 2} <u.ssn>3</u.ssn>", "u.ssn = <field>\n{'u.ssn': <field>} <u.ssn><field></u.ssn>"],
      ['<a><ssn>+1 555', '<a><ssn><field>'],
    ]);
  });

  test("what follows a field's value is kept", () => {
    table([
      [
        '           id: 1\ndate_of_birth: x\n         name: Ann',
        '           id: 1\ndate_of_birth: <field>\n         name: Ann',
      ],
      ['By ssn: 555 (ext. 4\n\nThe rest', 'By ssn: <field>\n\nThe rest'],
      [
        'Got {"a":"by ssn: 5 (b","c":"ssn: "}\nssn: 1\nmore',
        'Got {"a":"by ssn: <field>","c":"ssn: "}\nssn: <field>\nmore',
      ],
      ['<code>get &lt;ssn&gt;</code> and more'],
      ['(ssn=5 id=7) /u?ssn=5 200 a,ssn: no,Oslo', '(ssn=<field> id=7) /u?ssn=<field> 200 a,ssn: <field>,Oslo'],
      ['p = input("SSN: ")'],
    ]);
  });

  test("nothing of a field's value is left in YAML of any style, and the next field stays", () => {
    const word = fc.constantFrom('zq', 'zq', ' ', ' zq ', ...`\n,:#'"-[]{}&|`.split(''));
    const text = fc.array(word, { maxLength: 40, size: 'max' }).map((words) => words.join(''));
    const value = fc.oneof(text, fc.array(text), fc.record({ zq: text, zqs: fc.array(text) }));
    const style = fc.record({
      lineWidth: fc.constantFrom(0, 30, 80),
      indentSeq: fc.boolean(),
      collectionStyle: fc.constantFrom('any', 'flow'),
      defaultKeyType: fc.constantFrom('PLAIN', 'QUOTE_DOUBLE'),
      defaultStringType: fc.constantFrom('PLAIN', 'QUOTE_SINGLE', 'QUOTE_DOUBLE', 'BLOCK_FOLDED', 'BLOCK_LITERAL'),
    });
    const property = fc.property(value, style, fc.boolean(), (ssn, options, isItem) => {
      const row = { ssn, next: 7 };
      const yaml = YAML.stringify(isItem ? [row] : row, options as any);
      assert.doesNotMatch(masked(yaml), /zq/, `${yaml}\n${masked(yaml)}`);
      if (options.collectionStyle === 'any') assert.match(masked(yaml), /next"?: 7/, `${yaml}\n${masked(yaml)}`);
    });
    fc.assert(property, { seed: 17, numRuns: 3000 });
  });

  test('a mask can have the most fields, with the longest names, in any alphabet', () => {
    const fields = Array.from({ length: 252 }, (_, n) => `${n}x`.padEnd(256, 'y'));
    const text = `${fields[7]}: 1\na,${fields[251].toUpperCase()}\n2,3\n\nПАРОЛЬ: 4\n𠮷名: 5\nid card: 6\nid: 7\nid c: 8`;
    const given = shape(text, { fields: [...fields, 'пароль', '𠮷名', 'id', 'id_card'] });
    assert.deepEqual(given.match(/<field>|(?<=: |,)\d$/gm), [...Array(6).fill('<field>'), '8']);
  });

  test('keys are masked too, and a pattern cannot break JSON', () => {
    assert.equal(shape('{"ann@example.com": "EMP-123456"}'), '{"<email>": "<pattern>"}');
    assert.equal(shape('{"a": [12, "3,"]}', { patterns: ['[\\d,]*'] }), '{"a": ["<pattern>", "<pattern>"]}');
  });

  test('a string keeps its own escapes around a mark, also where findings overlap', () => {
    table([
      [String.raw`["\u00e9\/ \"a@b.io\"\n\ud83d\ude00"]`, String.raw`["\u00e9\/ \"<email>\"\n\ud83d\ude00"]`],
      [String.raw`["\tEMP-123456@b.io\t"]`, String.raw`["\t<email>\t"]`],
      [String.raw`["{\"\u0073sn\": [\"\\n\"], \"n\": 1}"]`, String.raw`["{\"\u0073sn\": \"<field>\", \"n\": 1}"]`],
    ]);
    assert.equal(shape(String.raw`["a@b.io\tx\ty"]`, { patterns: ['io\\sx'] }), String.raw`["<email>\ty"]`);
  });

  test('a value is found in a string of any length, and in base64 for any text', () => {
    const values = ['a@b.io', '4111111111111111', 'ssn: 1', 'a%40b.io', '{"ssn":1}'];
    const before = fc.string({ unit: 'grapheme', maxLength: 4 });
    const property = fc.property(fc.constantFrom(...values), before, fc.nat(2000), (value, start, length) => {
      const text = `${start}\n${' '.repeat(length)}\n${value}`;
      const [plain, encoded] = JSON.parse(maskJson(JSON.stringify([text, base64(`${text}   `)]), MASK, KEY));
      assert.match(plain, /\[masked:/);
      assert.match(Buffer.from(encoded, 'base64').toString(), /\[masked:/);
    });
    fc.assert(property, { seed: 17, numRuns: 500 });
  });

  test('one value has one mark however it is written, which depends on the key', () => {
    const marks = (text, mask = {}) => new Set(masked(text, mask).match(MARK)).size;
    assert.equal(marks('["Ann@Example.com", "ann%40example.com", {"ssn": "ann\\u0040example.com"}]'), 1);
    assert.equal(marks('["4111-1111-1111-1111", 4111111111111111, 4.111111111111111e15]'), 1);
    assert.equal(marks('[{"ssn": 12}, {"ssn": "12"}]'), 1);
    assert.equal(marks('[{"ssn": [1, 2]}, {"ssn":[1,2]}, {"ssn": [12]}]'), 2);
    assert.equal(marks('ann@example.com bob@example.com'), 2);
    assert.notEqual(maskText('ann@example.com', MASK, 'j'.repeat(22)), masked('ann@example.com'));
  });

  test('a mark has the start of the SHA-256 of the key and the whole value', () => {
    const value = fc.string({ unit: fc.constantFrom('a', 'b', 'a', 'b', 'é', 'š'), maxLength: 3 });
    const property = fc.property(value, fc.nat(200), (end, length) => {
      const ssn = 'x'.repeat(length) + end;
      const { ssn: mark } = JSON.parse(masked(JSON.stringify({ ssn })));
      assert.equal(mark, `[masked:field:${hash('sha256', KEY + ssn).slice(0, 12)}]`);
    });
    fc.assert(property, { seed: 17, numRuns: 1000 });
  });

  test('the words of the protocol stay, and all else in a response is masked', () => {
    const mask = { detect: ['email'], fields: ['text', 'type', 'name', 'content'], patterns: ['[a-z]{4}', '^\\d+$'] };
    const image = Buffer.from([0x89, 0x50, 0x4e, 0x47, 0, 0, 0x61, 0x62, 0x63, 0x64]).toString('base64');
    const file = (blob) => ({ type: 'resource', resource: { uri: 'a:b', mimeType: 'text/csv', blob } });
    const files = [base64('é a@b.io'), base64('é a@b.io', 'latin1'), base64('\ufeffé a@b.io', 'utf16le')];
    const content = [{ type: 'text', text: 'a@b.io' }, { type: 'image', data: image }, ...files.map(file)];
    const sent = { content, structuredContent: { type: 1 }, _meta: { by: 'a@b.io' }, name: 'x' };
    const { id, result } = JSON.parse(
      maskResponse(JSON.stringify({ id: 1, result: sent }), new Masker(mask, KEY), 'client'),
    );
    const mark = masked('a@b.io');
    const inFiles = [base64(`é ${mark}`), base64(`é ${mark}`, 'latin1'), base64(`\ufeffé ${mark}`, 'utf16le')];
    assert.equal(id, 1);
    assert.deepEqual(result.content, [{ type: 'text', text: mark }, content[1], ...inFiles.map(file)]);
    assert.equal(Object.values(result.structuredContent)[0].replace(MARK, '$1'), 'field');
    assert.deepEqual(result._meta, { by: mark });
    assert.match(String(Object.values(result).at(-1)), MARK);
  });

  test('text that is wrapped too often fails, and is not passed on', () => {
    let text = 'ann@example.com';
    for (let level = 0; level < 13; level++) text = base64(text);
    assert.throws(() => masked(text), MaskFailed);
  });

  test('text that is made to be slow is read to its end', () => {
    for (const piece of [
      'a',
      'a@',
      '@a.',
      'a.',
      '1',
      '4111 ',
      '\\',
      '%4',
      '[',
      '{"a":',
      '["',
      ' ',
      '"ssn":',
      "'ssn':[",
      'ssn:\n',
      ' ssn ',
      '<ssn>',
      '<ssn> ',
      '<ssn a="',
      '</ssn>',
      "ssn: '",
      'ssn:\n#',
      '#ssn:\n',
      '\n',
    ]) {
      const text = `${piece.repeat(100_000 / piece.length)}" ann@example.com`;
      assert.ok(!masked(text).includes('ann@'), piece);
    }
  });

  describe('for any document', () => {
    const options = { seed: 17, numRuns: 300 };
    const withChecksum = (digits) =>
      '0123456789'
        .split('')
        .map((last) => digits + last)
        .find(isLuhn);
    const isLuhn = (digits) =>
      [...digits]
        .reverse()
        .reduce((sum, digit, at) => sum + (at % 2 ? [0, 2, 4, 6, 8, 1, 3, 5, 7, 9][digit] : +digit), 0) %
        10 ===
      0;
    const card = fc.stringMatching(/^4\d{14}$/).map(withChecksum);
    const email = fc.stringMatching(/^zq[a-z0-9._+]{1,9}@[a-z]{2,9}\.(com|io)$/);
    const planted = fc.oneof(
      email.map((secret) => ({ secret, value: `to: <${secret}>\n` })),
      email.map((secret) => ({ secret, value: { [secret]: true } })),
      card.map((secret) => ({ secret, value: [Number(secret)] })),
      card.map((digits) => digits.match(/.{4}/g).join(' ')).map((secret) => ({ secret, value: secret })),
      fc.stringMatching(/^EMP-\d{6}$/).map((secret) => ({ secret, value: `(${secret})` })),
      fc.stringMatching(/^zq\d{9}$/).map((secret) => ({ secret, value: { ssn: [secret] } })),
    );
    /** JSON as another server might print it: with every nth character of a string escaped. */
    const printed = (value, nth) =>
      JSON.stringify(value, null, nth % 3).replace(/"(?:[^"\\]|\\.)*"/g, (string) => {
        const units = JSON.parse(string).split('');
        const spell = (unit, at) =>
          at % nth === 0 ? `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}` : JSON.stringify(unit).slice(1, -1);
        return `"${units.map(spell).join('')}"`;
      });
    const WRAPPERS = {
      list: { wrap: (value, noise) => [noise, value], unwrap: (value) => value[1] },
      text: { wrap: (value, _, nth) => printed(value, nth), unwrap: JSON.parse },
      prose: {
        wrap: (value, _, nth) => `Got ${printed({ value }, nth)} (1 row)`,
        unwrap: (text) => JSON.parse(text.slice(4, -8)).value,
      },
      base64: {
        wrap: (value, _, nth) => base64(printed({ value }, nth)),
        unwrap: (text) => JSON.parse(Buffer.from(text, 'base64').toString()).value,
      },
    };
    const wrapper = fc.tuple(
      fc.constantFrom(...Object.values(WRAPPERS)),
      fc.jsonValue({ maxDepth: 1 }),
      fc.integer({ min: 1, max: 40 }),
    );

    test('a planted value gets the same mark however it is wrapped and escaped, and the wrapping still opens', () => {
      const property = fc.property(planted, fc.array(wrapper, { maxLength: 3 }), ({ secret, value }, wrappers) => {
        const wrapped = wrappers.reduce((inner, [{ wrap }, noise, nth]) => wrap(inner, noise, nth), value);
        const given = JSON.parse(maskJson(JSON.stringify(wrapped), MASK, KEY));
        const inner = JSON.stringify(wrappers.reduceRight((outer, [{ unwrap }]) => unwrap(outer), given));
        assert.ok(!inner.includes(secret), inner);
        assert.equal(inner, maskJson(JSON.stringify(value), MASK, KEY));
      });
      fc.assert(property, options);
    });

    test('a planted value is masked in JSON that is damaged before it, or cut off after it', () => {
      const damage = fc.string({ unit: fc.constantFrom(...'{}[]",:\\ x1\n'.split('')), maxLength: 8 });
      const property = fc.property(planted, damage, fc.nat(3), ({ secret, value }, junk, cut) => {
        const json = JSON.stringify([{ a: 'b' }, value]);
        const end = Math.max(json.indexOf(secret) + secret.length, json.length - cut);
        const text = `${json.slice(0, 10)}${junk} ${json.slice(10, end)}`;
        assert.ok(!masked(text).includes(secret), text);
      });
      fc.assert(property, { ...options, numRuns: 2000 });
    });

    test('what holds nothing to mask keeps every character', () => {
      const mask = { detect: [], fields: ['no such field'], patterns: ['no such text'] };
      const property = fc.property(fc.jsonValue(), fc.string(), fc.integer({ min: 1, max: 9 }), (value, noise, nth) => {
        const json = printed(value, nth);
        assert.equal(maskJson(json, mask, KEY), json);
        assert.equal(maskText(noise + json + noise, mask, KEY), noise + json + noise);
      });
      fc.assert(property, options);
    });
  });
});
