import { hash } from 'node:crypto';
import pg from 'pg';
import { messageOf } from '../../../base/thrown.ts';
import type { Statement, Value } from './statement.ts';
import { TIMEOUT_MS, type Connection, type Driver, type Fault, type Result } from './driver.ts';
import type { PostgresUrls } from './postgres-url.ts';
import { Turns } from './turns.ts';

const CONNECTIONS = 8;

const CLOCK = '(extract(epoch FROM statement_timestamp()) * 1000)::bigint';

/** These are set in each transaction, since PgBouncer refuses them at the start of a session. */
const BEGIN = `BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL statement_timeout = ${TIMEOUT_MS};
  SET LOCAL idle_in_transaction_session_timeout = ${2 * TIMEOUT_MS}`;

pg.types.setTypeParser(pg.types.builtins.INT8, Number);
pg.types.setTypeParser(pg.types.builtins.NUMERIC, Number);

/** With its type stated, a value can stand wherever it can in SQLite. */
function castOf(value: Value): string {
  if (typeof value === 'number') return Number.isSafeInteger(value) ? '::bigint' : '::float8';
  if (typeof value === 'string') return '::text';
  return value ? '::bytea' : '';
}

/** The name goes in as a number, so this needs no parameter and can share a round trip. */
function locking(name: string): string {
  return `SELECT pg_advisory_xact_lock('${hash('sha256', name, 'buffer').readBigInt64BE()}'::bigint)`;
}

function beginning(lock: string): pg.QueryConfig {
  return { text: `${BEGIN}; ${locking(lock)}` };
}

function queryOf({ texts, values: given }: Statement): pg.QueryConfig {
  const values: Value[] = [];
  const marks = given.map((value) =>
    typeof value === 'object' && value && 'clock' in value ? CLOCK : `$${values.push(value)}${castOf(value)}`,
  );
  return { text: String.raw({ raw: texts }, ...marks), values };
}

function poolOf(url: string): pg.Pool {
  const pool = new pg.Pool({
    connectionString: url,
    fallback_application_name: 'codemode',
    enableChannelBinding: true,
    max: CONNECTIONS,
    connectionTimeoutMillis: TIMEOUT_MS,
    query_timeout: TIMEOUT_MS + 1000,
    idleTimeoutMillis: 120_000,
    keepAlive: true,
    pipeline: true,
  });
  // The pool drops a connection that breaks while idle. One that breaks in use fails its next statement.
  return pool.on('error', () => {}).on('connect', (client) => client.on('error', () => {}));
}

export class Postgres implements Driver {
  readonly #urls: PostgresUrls;
  /** The pool's own queue has one timeout for waiting and connecting, and only the second means an outage. */
  readonly #turns = new Turns(CONNECTIONS);
  #pool: pg.Pool;

  constructor(urls: PostgresUrls) {
    this.#urls = urls;
    this.#pool = poolOf(urls.first);
  }

  async connect(): Promise<Connection> {
    await this.#turns.take();
    try {
      return await this.#checkOut();
    } catch (error) {
      this.#turns.give();
      throw error;
    }
  }

  faultOf(error: unknown): Fault {
    if (!(error instanceof pg.DatabaseError))
      return /time(out|d out)|ETIMEDOUT/i.test(String(error)) ? 'silent' : 'refused';
    if (/^(57014|55P03|40)/.test(error.code!)) return 'busy';
    // A missing privilege or table is the database's fault.
    return /^(2[23]|42(?!501|P01))/.test(error.code!) ? 'statement' : 'refused';
  }

  close(): Promise<void> {
    return this.#pool.end();
  }

  async #checkOut(): Promise<Connection> {
    const pool = this.#pool;
    try {
      return this.#connectionOf(await pool.connect(), pool);
    } catch (error) {
      const plain = messageOf(error).includes('does not support SSL') ? this.#urls.plain : undefined;
      this.#replace(pool, plain);
      if (plain) return this.#checkOut();
      throw error;
    }
  }

  /** After a failover the other connections are as dead as the one that failed, and each would cost a timeout. */
  #replace(pool: pg.Pool, url = this.#urls.first): void {
    if (pool !== this.#pool || pool.ending) return;
    this.#pool = poolOf(url);
    void pool.end();
  }

  #connectionOf(client: pg.PoolClient, pool: pg.Pool): Connection {
    // Closing a connection is the one way to roll back that needs no answer.
    let isClean = true;
    let isInTransaction = false;
    /** The queries share one round trip. After one that fails, the database turns the others away. */
    const send = async (...configs: pg.QueryConfig[]): Promise<Result[]> => {
      isClean = false;
      const results = await Promise.all(configs.map((config) => client.query<Result['rows'][number]>(config))).catch(
        (error: unknown) => {
          if (['refused', 'silent'].includes(this.faultOf(error))) this.#replace(pool);
          throw error;
        },
      );
      if (['COMMIT', 'ROLLBACK'].includes(results.at(-1)!.command)) isInTransaction = false;
      isClean = !isInTransaction;
      return results.map(({ rows, rowCount }) => ({ rows, changes: rowCount ?? 0 }));
    };
    return {
      query: async (statement) => (await send(queryOf(statement)))[0]!,
      queryLocked: async (lock, statement) => (await send(beginning(lock), queryOf(statement), { text: 'COMMIT' }))[1]!,
      begin: async (lock) => {
        isInTransaction = true;
        await send(beginning(lock));
      },
      lock: async (name) => {
        await send({ text: locking(name) });
      },
      release: async () => {
        client.release(!isClean);
        this.#turns.give();
      },
    };
  }
}
