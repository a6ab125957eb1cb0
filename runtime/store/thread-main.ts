/** The program of the store's thread. Waiting for the disk, TLS and decoding rows all happen here. */
import { parentPort, workerData } from 'node:worker_threads';
import { messageOf } from '../../base/thrown.ts';
import type { DatabaseLocation } from './location.ts';
import { Statement, type Value } from './drivers/statement.ts';
import { raw } from './sql.ts';
import { Busy, type Connection, type Driver, type Request, type Response, type Result } from './drivers/driver.ts';
import { escapeText, unescapeText } from './drivers/text.ts';

const location = workerData as DatabaseLocation;
const driver: Driver =
  location.kind === 'sqlite'
    ? new (await import('./drivers/sqlite.ts')).Sqlite(location.file)
    : new (await import('./drivers/postgres.ts')).Postgres(location.urls);
const transactions = new Map<number, Connection>();

function valueOf(cell: Value | ArrayBuffer): Value {
  if (typeof cell === 'string') return unescapeText(cell);
  // A copy of its own can be handed to the main thread.
  return typeof cell === 'object' && cell ? new Uint8Array(cell as Uint8Array).slice() : cell;
}

async function query(connection: Connection, { texts, values }: Statement, lock?: string): Promise<Result> {
  const escaped = values.map((value) => (typeof value === 'string' ? escapeText(value) : value));
  const statement = new Statement(texts, escaped);
  const result = await (lock === undefined
    ? connection.query(statement)
    : connection.queryLocked(escapeText(lock), statement));
  for (const row of result.rows) for (const column in row) row[column] = valueOf(row[column]!);
  return result;
}

async function lastQuery(connection: Connection, statement: Statement, lock?: string): Promise<Result> {
  try {
    return await query(connection, statement, lock);
  } finally {
    await connection.release();
  }
}

async function answer(request: Request): Promise<Result | void> {
  if (request.kind === 'close') return driver.close();
  if (request.kind === 'query-locked') return lastQuery(await driver.connect(), request.statement, request.lock);
  if (request.kind === 'begin') {
    const connection = await driver.connect();
    transactions.set(request.transaction, connection);
    return connection.begin(escapeText(request.lock));
  }
  if (request.kind === 'query' && request.transaction === undefined) {
    return lastQuery(await driver.connect(), request.statement);
  }
  const connection = transactions.get(request.transaction!);
  if (!connection && request.kind === 'rollback') return;
  if (!connection) throw new Busy('the transaction has ended');
  if (request.kind === 'query') return query(connection, request.statement);
  if (request.kind === 'lock') return connection.lock(escapeText(request.lock));
  transactions.delete(request.transaction);
  return request.kind === 'commit' ? lastQuery(connection, raw('COMMIT')) : connection.release();
}

async function respond(id: number, request: Request): Promise<void> {
  try {
    const result = (await answer(request)) ?? undefined;
    const blobs = result?.rows.flatMap(Object.values).filter((cell) => cell instanceof Uint8Array) ?? [];
    const buffers = blobs.map(({ buffer }) => buffer as ArrayBuffer);
    parentPort!.postMessage({ id, result } satisfies Response, buffers);
  } catch (error) {
    const fault = error instanceof Busy ? 'busy' : driver.faultOf(error);
    // A name with several addresses fails with one error for each, and no message of its own.
    const message = messageOf(error instanceof AggregateError ? error.errors[0] : error);
    parentPort!.postMessage({ id, fault, message } satisfies Response);
  }
}

parentPort!.on('message', ({ id, request }: { id: number; request: Request }) => void respond(id, request));
