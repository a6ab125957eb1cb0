import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { serve } from '../support/serve.ts';
import { startUpstream } from '../support/upstreams.ts';

const ID = '1234567890123456789';
const PNG = { type: 'image', data: 'iVBORw0KGgo=', mimeType: 'image/png' };
const text = (value) => ({ type: 'text', text: value });

let upstream, server, client;
before(async () => {
  upstream = await startUpstream({
    say: ({ texts }) => ({ content: texts.map(text) }),
    chart: () => ({ content: [text('Sales by month'), PNG] }),
    find: () => `{"id": ${ID}}`,
    take: () => 'taken',
  });
  server = await serve(['--mcp-server', upstream.flag('up')]);
  await server.connected();
  client = new Client({ name: 'test', version: '1' });
  await client.connect(new StreamableHTTPClientTransport(new URL('/api/v1/mcp', server.url)));
});
after(async () => {
  await client.close();
  await server.stop();
  await upstream.stop();
});

const contentOf = async (code) => (await client.callTool({ name: 'execute_code', arguments: { code } })).content;
const said = async (...texts) => (await server.execute(`tools.up.say(${JSON.stringify({ texts })})`)).result;

test('text is parsed only where that loses nothing', async () => {
  assert.deepEqual(await said('[4,5]'), [4, 5]);
  assert.equal(await said('3'), 3);
  for (const kept of ['1.10', '007', '{"a": 1} is the row', `[id ${ID}, ${ID}]`, ''])
    assert.equal(await said(kept), kept);
});

test('no block is lost', async () => {
  assert.deepEqual(await said(), []);
  assert.deepEqual(await said('{"a": 1}', 'That is all.'), [{ a: 1 }, 'That is all.']);
});

test('a caption and an image that the script returns reach the client as text and a real image block', async () => {
  for (const code of [
    'tools.up.chart()',
    'mcp.callTool("up", "chart")',
    'new Map([["a", [await tools.up.chart()]]])',
  ]) {
    const [report, ...media] = await contentOf(code);
    assert.match(report.text, /Sales by month.*\[attachment 1\]/);
    assert.deepEqual(media, [PNG]);
  }
});

test('a large integer keeps its digits from one tool to another, in logs and in the result', async () => {
  const [report] = await contentOf(`
    const row = await tools.up.find();
    await tools.up.take(row);
    console.log(JSON.stringify(row), row, \`\${row.id}\`);
    return [row, JSON.parse(JSON.stringify(row)), structuredClone(row)]`);
  const row = `{"id":${ID}}`;
  assert.ok(upstream.received('tools/call').at(-1).body.includes(`"arguments":${row}`));
  assert.equal(JSON.parse(report.text).logs[0].msg, `${row} ${row} ${ID}`);
  assert.ok(report.text.includes(`"result":[${row},${row},${row}]`), report.text);
});

test('any Unicode survives in the script’s text, arguments, replies, logs, errors and the result', async () => {
  const odd = 'a\0b\ud800c\udfff😀\u2028語\ufeff';
  const { result, logs } = await server.execute(
    `const back = await tools.up.say({ texts: ['${odd}'] }); console.log(back); return { [back]: back }`,
  );
  assert.deepEqual([result, logs[0].msg], [{ [odd]: odd }, odd]);
  assert.deepEqual(await said(odd, '["\ud800"]'), [odd, ['\ud800']]);
  assert.equal((await server.execute(`throw new Error('${odd}')`)).error.message, `Error: ${odd}`);
  assert.deepEqual((await server.execute(`JSON.parse('["\\\\u0000\ud800", ${ID}]').map(String)`)).result, [
    '\0\ud800',
    ID,
  ]);
});

test('a script that logs 1 MB gets its small value whole, and the cut is stated', async () => {
  for (const logging of [
    'console.log("x".repeat(1e6))',
    'for (let i = 0; i < 1e4; i++) console.log("x".repeat(100))',
  ]) {
    const [{ text: report }] = await contentOf(`${logging}; return { n: 1 }`);
    const { result, logs, truncated } = JSON.parse(report);
    assert.ok(Buffer.byteLength(report) <= 65536);
    assert.deepEqual(result, { n: 1 });
    assert.match(logs[0].msg, /^x{100}/);
    assert.match(truncated, /1000000 bytes were logged/);
  }
});

test('a large result is cut to valid JSON that says where it stops', async () => {
  const [{ text: report }] = await contentOf(`({ total: 5000, rows: Array(5000).fill({ id: ${ID}n, name: "語😀" }) })`);
  const { result, truncated } = JSON.parse(report);
  assert.ok(Buffer.byteLength(report) <= 65536);
  assert.equal(result.total, 5000);
  assert.ok(report.split(`{"id":${ID},"name":"語😀"}`).length > 1400);
  assert.match(truncated, /stops at result\.rows\[\d+\]/);
});
