import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { inspect } from 'node:util';
import fc from 'fast-check';
import { MaskFailed } from '#runtime/masks/failed';
import { maskText } from '#runtime/masks/masker';

const MASK = { detect: ['email'], fields: ['ssn', 'date_of_birth'], patterns: [] };
const masked = (text) => maskText(text, MASK as any, 'k'.repeat(22));

/** In each text, what stands between « and » must become one mark, and all else must stay. */
function hides(...texts) {
  for (const text of texts) {
    const given = masked(text.replace(/[«»]/g, '')).replace(/\[masked:\w+:[\da-f]{12}\]/g, '#');
    assert.equal(given, text.replace(/«[^»]*»/g, '#'));
  }
}

describe('a mask of fields', () => {
  test('hides a column of CSV', () => {
    hides(
      'name,ssn,city\nAnn,«078-05»,Oslo\n"Bob, jr.","«1,\n2»",Rome\nCy,,Bern\nDi,NULL,Graz',
      '\ufeff"SSN";"Date of birth";"n"\r\n"«1»";«May 1»;3\r\n',
      'ssn\tname\n«1»\tAnn\n«2»\tBob\n',
      'Here they are, boss:\n```csv\nname, ssn\nAnn, «1»\n```\n\nWell, done.',
      'u.name,u.ssn\nAnn,«1»',
      'ssn,address1\n«078»,Main\n\nOrders:\nid,total\n1,20',
      'id,ssn,value\n1,«x»,5',
      'Staff,,\nname,ssn,city\nAnn,«1»,Oslo',
      'path,url,ssn\nC:\\new,/a%2Cb,«1»\n',
      'ssn\n«078»\n«05»\n\n2 rows',
      'name,ssn\n\nAnn,«x»\n\nBob,«2»\n',
      'name,ssn\nAnn,«1»\n\nBob,«unknown»\nCy,«3»\n\nssn,a,b\n«2»,3,4',
    );
  });

  test('hides each cell that could be the one, in a row that is damaged', () => {
    hides(
      'name,ssn,city\nBob,«jr.»,«1»,Rome\nAnn,«2»\nCy,«3»',
      'id,ssn,note\n1,«2»,a\nb\nc,d\n3,«4»,e',
      '| id | note | ssn |\n|--|--|--|\n| 1 | a\nb\nc | «2» |\n| 3 | d | «4» |',
    );
  });

  test('hides a column that is drawn or aligned', () => {
    hides(
      '| Name | **SSN** |\n|:--|--:|\n| A \\| B | «078 05» |\n| C | |\n\n| Name | Age |\n|-|-|\n| D | 3 |',
      ' id |     ssn     | name\n----+-------------+-----\n  1 | «078-05-1120» | Ann\n(1 row)\n',
      '+-----+\n| ssn |\n+-----+\n| «078» |\n+-----+\n| «05»  |\n+-----+',
      '┌───┬─────┐\n│ a │ \x1b[31mssn\x1b[39m │\n├───┼─────┤\n│ 1 │ «078» │\n└───┴─────┘',
      'NAME      SSN      AGE\nAnn Lee   «078 05»   3\nBob                4\n李雷      «1»        5\n\nCy        «2»\n\nThe next  thing   is here',
      '  name     ssn\n0  Ann  «078-05»\n1  Bob       «1»',
      '||id||ssn||name||\n|1|«078»|Ann|',
      '│ a ┆ date\\_of\\_birth │\n│ 1 ┆ «2» │',
      '│\x1b[1m \x1b[0m\x1b[1mssn\x1b[0m\x1b[1m \x1b[0m│ n │\n│ «078» │ a │',
      ' ssn \n-----\n «078»\n',
    );
  });

  test('hides a column of HTML', () => {
    hides(
      '<table><tr><th>Name<th class="a"><b>SSN</b><tr><td>Ann<td>«<i>1</i>»</table><table><tr><td>2<td>3</table>',
      '<TR>\n <TH colspan=2>A</TH>\n <TH>\n  ssn\n </TH>\n</TR><TR><TD>a</TD><TD>b</TD><TD> «1» </TD></TR>',
      '<table><tr><th>a</th><th>ssn</th></tr><tr><td><table><tr><td>b</td><td>c</td></tr></table></td><td>«1»</td></tr>',
      '<tr><th>a</th><th>ssn</th></tr><tr><td rowspan=2>b</td><td>«1»</td></tr><tr><td>«2»',
    );
  });

  test('hides a column in rows of JSON, wherever the header is', () => {
    hides(
      '{"values":[["Staff",""],["name","SSN"],["Ann","«1»"],["Bob"],["Cy",null],["Di","«ssn»"]]}',
      '{"rows":[[["a","b"],"«1»"]],"columns":["tags","\\u0073sn"]}',
      '{"manifest":{"schema":{"columns":[{"name":"ssn","type":"text"},{"name":"n"}]}},"result":{"data":[["«1»",2]]}}',
      '{"schema":{"fields":[{"name":"n"},{"name":"ssn"}]},"rows":[{"values":[1,"«2»"]}]}',
      '[{"columns":["ssn"],"values":[["«1»"]]},{"columns":["n"],"values":[["2"]]}]',
      '{"columns":["kind","ssn"],"rows":[["ssn","«1»"],["b","«2»"]]}',
      'Got [["ssn","name"],["«1»","Ann"],[«"07»',
    );
    hides('["n","ssn"]\n["my ssn: «(5»","«078»"]\n["Ann","«05»"]\n');
    assert.match(masked('["n","ssn"]\n[1,78]'), /\n\[1,"\[masked:field:\w+\]"\]$/);
    assert.match(masked('[["a","ssn"],[1,{"b":["zq"]}]]'), /^\[\["a","ssn"\],\[1,"\[masked:field:\w+\]"\]\]$/);
  });

  test('hides a column in lists as Python prints them', () => {
    hides(
      "{'columns': ['name', 'ssn'], 'rows': [['Ann', '«078, 05»'], ['Bob', None]]}",
      "[('ssn', 'name'),\n («Decimal('1')», 'A (b'),\n («date(1, 2)», 'C')]",
      "Row 1: ['name', 'ssn']\nRow 2: ['Ann', '«078»']",
      "{'csv': 'name,ssn\\nAnn,«078»\\n'}",
    );
  });

  test('hides all but plain words below a name that may or may not be a heading', () => {
    hides(
      'Generated,2024-01-01\nname,ssn\nAnn,«078-05»\nBob,unknown',
      '| Staff | Unnamed: 1 |\n|---|---|\n| name | ssn |\n| Ann | «078» |',
      '<tr><th></th><th>A</th></tr><tr><th>1</th><td>ssn</td></tr><tr><th>2</th><td>«078»</td></tr>',
      '<tr><th colspan=2>Staff</th></tr><tr><th>name</th><th>ssn</th></tr><tr><td>Ann</td><td>«x»</td></tr>',
      '[["Report","Q1"],[],["name","ssn"],["Ann","«078»"]] [["a","ssn",2024],["b","«1»",2]] [["a","ssn",null],["b","«x»",1]]',
      'Sign in\nSSN\nForgot it?\n«078-05»',
    );
  });

  test('hides both readings of two columns of words', () => {
    hides('ssn,«x»\n«user»,ann', '[["ssn","«x»"],["«user»","ann"]]', '| SSN | Name |\n|--|--|\n| «x» | Ann |');
  });

  test('hides the value beside a name', () => {
    hides(
      '-[ RECORD 1 ]--\nssn  | «x»\nname | Ann\n',
      'ssn,«078»\nname,Ann',
      '<dt>SSN</dt><dd>«<i></i> US <b>078</b>»</dd><input name="u.ssn" required value="«1»">',
      "{'ParameterKey': 'SSN', 'ParameterValue': '«x»'}\n- type: u.ssn\n  value: «1»",
      '<tr><th>SSN</th><td>«x»</td></tr><tr><th>City</th><td>Oslo</td></tr><dt>SSN:</dt> <dd>«y»</dd>',
      '| Field | Value | Note |\n|---|---|---|\n| SSN | «078» | ok |',
      '- key: ssn # US\n  type: text\n  value: «078»',
      "[{'name': 'ssn', 'type': 'text', 'value': '«078»'}]",
      '| Field | Value |\n|---|---|\n| SSN | «078» |\n| City | Oslo |',
      'key,value\nssn,«x»\ncity,Oslo',
      '<tr><td>Name:</td><td>Ann</td></tr><tr><td>SSN:</td><td>«1»</td></tr>',
      '[{"Value":"«1»","Key":"ssn"},{"name":"n","value":"2"},{"field":"ssn","old":"«3»","new":"«4»"}]',
      '[["name","Ann"],["ssn","«x»"]] [["ssn","«y»"]]',
      '- name: SSN\n  value: «078 05»\n- name: N\n  value: 2',
      "[{'name': 'ssn', 'value': '«1»'}]",
      '<input name="ssn" type="text" value="«1»"><f name="ssn">«2»</f><A Name="ssn">\n <V>«3»</V></A>',
      '<key>ssn</key>\n<string>«1»</string><Name>SSN</Name><Value>«<![CDATA[<2>]]>»</Value>',
    );
  });

  test('leaves what only mentions a name', () => {
    hides(
      'We keep the name, ssn, and city.\nAsk Ann, or Bob.',
      'id,kind,count\n1,ssn,5\n2,passport,7',
      'id\nssn\ncity',
      '2024-01-01,SSN,5\n2024-01-02,Passport,9',
      '{"columns":["who","kind"],"rows":[["Ann","ssn"],["Bob","id2"]]}',
      'Got:\n{\n  "via": [\n    "ssn"\n  ]\n}\nDone: 2 rows',
      "type Kind =\n  | 'ssn'\n  | 'ipv4';",
      'const {\n  ssn,\n  name,\n} = row;',
      '| Column | Type | Null |\n|---|---|---|\n| ssn | text | no |\n| city | text | yes |',
      '{"required":["ssn","name"],"examples":[[1,2]]}',
      '{"columns":["ssn","tags"],"rows":[{"tags":["a","b"]}]}',
      '{"rows":[["id","kind"],["1","ssn"],["2","passport"]]}',
      '[{"channel":"ssn","value":5000},{"name":"SSN","valueFrom":{}}]',
      '<input name="ssn"> is required<br>',
    );
  });

  test('gives a cell the mark that its value has elsewhere', () => {
    for (const value of ['078 05', 'ann@example.com']) {
      const texts = [`{"ssn":"${value}"}`, `a,ssn\n1,"${value}"`, `|ssn|\n| ${value} |`, `[["ssn"],["${value}"]]`];
      assert.equal(new Set(texts.map((text) => /\[masked.*?\]/.exec(masked(text))![0])).size, 1);
    }
  });

  test('leaves nothing of a column in any table, and keeps the other columns', () => {
    const csv = (delimiter) => (rows) =>
      rows.map((row) => row.map((cell) => `"${cell.replaceAll('"', '""')}"`).join(delimiter)).join('\r\n');
    const inLine = (cell) => cell.replace(/\s+/g, ' ').replaceAll('|', '\\|');
    const html = (cell) => `<td>${cell.replaceAll('<', '&lt;')}</td>`;
    const printer = fc.constantFrom(
      ...[',', ';', '\t'].map(csv),
      (rows) => rows.map((row) => `| ${row.map(inLine).join(' | ')} |`).join('\n'),
      (rows) => rows.map((row) => row.map((cell) => inLine(cell).padEnd(30)).join('')).join('\n'),
      (rows) => `<table>${rows.map((row) => `<tr>${row.map(html).join('')}</tr>`).join('\n')}</table>`,
      (rows) => JSON.stringify(rows, null, 1),
      (rows) => inspect(rows, { breakLength: 40 }),
      ([columns, ...rows]) => JSON.stringify({ rows, columns }),
    );
    const noise = fc.string({ unit: fc.constantFrom(...` ,;\t\n|"'<-1é`.split('')), maxLength: 5 });
    const grid = fc.array(fc.array(noise, { minLength: 4, maxLength: 4 }), { minLength: 1, maxLength: 4 });
    const property = fc.property(grid, fc.nat(3), printer, fc.boolean(), (cells, column, print, isQuoted) => {
      const header = ['a', 'b', 'c', 'd'].with(column, 'SSN');
      const rows = cells.map((row) => row.map((cell, at) => (at === column ? `zq${cell}zq` : `kept${cell}x`)));
      const table = print([header, ...rows]);
      const given = isQuoted ? JSON.parse(masked(JSON.stringify({ table }))).table : masked(table);
      assert.doesNotMatch(given, /zq/, `${table}\n${given}`);
      assert.equal(given.match(/kept/g)?.length, 3 * rows.length, `${table}\n${given}`);
    });
    fc.assert(property, { seed: 17, numRuns: 3000 });
  });

  test('reads to the end of tables that are made to be slow', () => {
    const pieces = [
      'ssn,',
      'ssn,a\n',
      'ssn\n\n',
      ',"',
      '"",',
      '|',
      '\\|',
      '-',
      '\r',
      ' ',
      'a  ',
      '<table>',
      '<td>ssn<',
    ];
    for (const piece of [...pieces, '["ssn"],', '{"name":"ssn"} ', ' name="ssn">', ' name="ssn"><![CDATA[']) {
      const text = `a,ssn;ssn|ssn\tssn  ssn\n${piece.repeat(100_000 / piece.length)}" ann@example.com`;
      assert.ok(!masked(text).includes('ann@'), piece);
    }
    assert.throws(() => masked(`${'['.repeat(3000)}"ssn"`), MaskFailed);
  });
});
