/**
 * What outlives an execution, in SQLite or PostgreSQL. A feature describes its table in `tables/`, and writes its own
 * statements with `sql`. Nothing is loaded or opened before the first use, and every method can throw `StoreUnavailable`.
 */
import { createHmac } from 'node:crypto';
import { existsSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import type { Text } from '../../base/chore.ts';
import { KeyedQueue } from '../../base/keyed-queue.ts';
import type { Logger } from '../../base/log.ts';
import { StoreUnavailable } from './errors.ts';
import { Keyring } from './keyring.ts';
import type { DatabaseLocation, StoreLocation } from './location.ts';
import type { OpenStore } from './open-store.ts';
import { makeRoom, upsert, type Columns } from './rows.ts';
import { raw, sql, UNEXPIRED, type Queries, type Statement, type Transaction } from './sql.ts';
import type { Place, RowKey, Table } from './tables/table.ts';

const ABSENT = 'This needs a store, and the server has none. Its administrator can give it one with --store.';

export class Store implements Queries {
  /** Told of each statement or transaction as it ends. */
  onUsed: ((seconds: number, wasAvailable: boolean) => void) | undefined;
  readonly #location: DatabaseLocation | undefined;
  readonly #keyring: Keyring | undefined;
  readonly #log: Logger;
  readonly #whyAbsent: string;
  readonly #byLock = new KeyedQueue();
  #opening: Promise<OpenStore> | undefined;
  #open: OpenStore | undefined;
  #isClosed = false;

  constructor({ database, keyFile }: StoreLocation, log: Logger, whyAbsent = ABSENT) {
    this.#whyAbsent = whyAbsent;
    this.#location = database;
    this.#keyring = keyFile && new Keyring(keyFile);
    this.#log = log;
  }

  /** Whether there is a store at all. One that exists may still be down. */
  get exists(): boolean {
    return this.#location !== undefined;
  }

  /** Nothing is known to be wrong before the first use. */
  get isDown(): boolean {
    return this.#open?.outage !== undefined;
  }

  all<Row>(statement: Statement): Promise<Row[]> {
    return this.#use(({ database }) => database.queries.all<Row>(statement));
  }

  one<Row>(statement: Statement): Promise<Row | undefined> {
    return this.#use(({ database }) => database.queries.one<Row>(statement));
  }

  run(statement: Statement): Promise<number> {
    return this.#use(({ database }) => database.queries.run(statement));
  }

  /**
   * Commits all of the work or, if it throws, none. Transactions with the same lock run one at a time on all replicas.
   * The work must be short, and make its statements through its argument. For slow work there is `withLease`.
   */
  transaction<T>(lock: string, work: (transaction: Transaction) => Promise<T>): Promise<T> {
    // Waiting here takes no connection, so a caller with many transactions leaves the pool to the others.
    return this.#byLock.run(lock, () => this.#use(({ database }) => database.transaction(lock, work)));
  }

  /** A transaction of one statement. Its lock is held only briefly, since it never waits for the main thread. */
  runLocked(lock: string, statement: Statement): Promise<number> {
    return this.#byLock.run(lock, () => this.#use(({ database }) => database.runLocked(lock, statement)));
  }

  /** Inserts or replaces a row. It seals the sealed columns, and keeps the table's bound or throws `StoreFull`. */
  async put(table: Table, row: RowKey & Columns, within?: Transaction): Promise<void> {
    const { owner, id } = row;
    const stored = { ...row };
    let bytes = 0;
    for (const column of table.sealed ?? []) {
      if (row[column] == null) continue;
      const sealed = await this.seal({ table, column, owner, id }, row[column] as Text);
      stored[column] = sealed;
      bytes += sealed.length;
    }
    const write = async (transaction: Transaction): Promise<void> => {
      await makeRoom(transaction, table, row, bytes);
      await transaction.run(upsert(table, stored));
    };
    await (within ? write(within) : this.transaction(`${table.name} ${owner}`, write));
  }

  /** The row, unless it has expired. Its sealed columns are decrypted, and are bytes. */
  async get<Row>(table: Table, { owner, id }: RowKey, within: Queries = this): Promise<Row | undefined> {
    const row = await within.one<Columns>(
      sql`SELECT * FROM ${raw(table.name)} WHERE owner = ${owner} AND id = ${id} AND ${UNEXPIRED}`,
    );
    for (const column of table.sealed ?? []) {
      if (row?.[column]) row[column] = await this.unseal({ table, column, owner, id }, row[column] as Uint8Array);
    }
    return row as Row | undefined;
  }

  /** Encrypts off the main thread. Give large text as bytes, since encoding it is work too. */
  async seal(place: Place, plain: Text): Promise<Uint8Array> {
    return (await this.#withKeys()).keyring.seal(place, typeof plain === 'string' ? Buffer.from(plain) : plain);
  }

  async unseal(place: Place, sealed: Uint8Array): Promise<Uint8Array> {
    return (await this.#withKeys()).keyring.unseal(place, sealed);
  }

  /** A key for HMAC on a worker. It is the same on all replicas and after a rotation, and only the first use is a query. */
  async hashKey(purpose: string): Promise<Uint8Array> {
    const { hashSecret } = await this.#withKeys();
    return new Uint8Array(createHmac('sha256', hashSecret!).update(purpose).digest());
  }

  /** The keyed hash of short text, in hex. */
  async hash(purpose: string, text: Text): Promise<string> {
    const key = await this.hashKey(purpose);
    return createHmac('sha256', key).update(text).digest('hex');
  }

  /** A key that needs no database, if there is a key file. It is the same on all replicas, and changes with a rotation. */
  async derivedKey(purpose: string): Promise<Buffer | undefined> {
    try {
      return await this.#keyring?.derive(purpose);
    } catch (cause) {
      this.#log.error({ err: cause }, "the store's key cannot be read");
      throw new StoreUnavailable("The store's key cannot be read. The server's log says why.", { cause });
    }
  }

  /** Leaves an empty file beside a SQLite store. By it a later process knows, without opening the store, that it should. */
  async leaveHint(name: string): Promise<void> {
    if (this.#location?.kind === 'sqlite') await writeFile(`${this.#location.file}.${name}`, '', { mode: 0o600 });
  }

  hasHint(name: string): boolean {
    return this.#location?.kind === 'sqlite' && existsSync(`${this.#location.file}.${name}`);
  }

  /** Deletes what has expired and reads the key file now, which otherwise happens each minute. */
  async keepUp(): Promise<void> {
    await (await this.#withKeys()).keepUp();
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    await (await this.#opening)?.close();
  }

  async #withKeys(): Promise<OpenStore> {
    return this.#open?.hashSecret ? this.#open : this.#use(async (open) => open);
  }

  async #use<T>(work: (open: OpenStore) => Promise<T>): Promise<T> {
    const location = this.#location;
    if (!location) throw new StoreUnavailable(this.#whyAbsent);
    if (this.#isClosed) throw new StoreUnavailable('The server is stopping.');
    this.#opening ??= import('./open-store.ts').then(
      ({ OpenStore }) => new OpenStore(location, this.#keyring!, this.#log),
    );
    const open = (this.#open ??= await this.#opening);
    const startedAt = performance.now();
    let wasAvailable = true;
    try {
      return await open.use(() => work(open));
    } catch (error) {
      wasAvailable = !(error instanceof StoreUnavailable);
      throw error;
    } finally {
      this.onUsed?.((performance.now() - startedAt) / 1000, wasAvailable);
    }
  }
}
