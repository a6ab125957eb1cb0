import { closeSync, existsSync, mkdirSync, openSync, statSync } from 'node:fs';
import { dirname } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import Database from 'libsql';
import { LRUCache } from 'lru-cache';
import type { Clock, Statement, Value } from './statement.ts';
import { Busy, TIMEOUT_MS, type Connection, type Driver, type Fault, type Result } from './driver.ts';
import { Turns } from './turns.ts';

/** The file shrinks as rows expire, and a commit is on disk before a write is sent on the strength of it. */
const SETTINGS = 'PRAGMA auto_vacuum = FULL; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL';

const RETRY_MS = 4;

function codeOf(error: unknown): string {
  return String((error as { code?: string }).code);
}

function bound(value: Value | Clock): unknown {
  if (value instanceof Uint8Array) return Buffer.from(value.buffer, value.byteOffset, value.length);
  if (typeof value === 'number') return Number.isSafeInteger(value) ? BigInt(value) : value;
  return typeof value === 'object' && value ? BigInt(Date.now()) : value;
}

/** SQLite's own wait backs off so far that a busy process starves the others, and it skips the switch to WAL. */
async function whenUnlocked<T>(step: () => T): Promise<T> {
  const deadline = performance.now() + TIMEOUT_MS;
  for (;;) {
    try {
      return step();
    } catch (error) {
      if (!codeOf(error).startsWith('SQLITE_BUSY')) throw error;
      if (performance.now() > deadline) throw new Busy('another process keeps the file locked');
      await sleep(Math.random() * RETRY_MS);
    }
  }
}

/** SQLite has one writer at a time, so one connection is enough, and a transaction holds every lock. */
export class Sqlite implements Driver {
  readonly #file: string;
  readonly #turns = new Turns(1);
  readonly #prepared = new LRUCache<string, Database.Statement>({ max: 200 });
  #database: Database.Database | undefined;
  #inode: number | undefined;

  constructor(file: string) {
    this.#file = file;
  }

  async connect(): Promise<Connection> {
    await this.#turns.take();
    try {
      if (this.#database) this.#checkFile();
      const database = (this.#database ??= await this.#open());
      const query = (statement: Statement): Promise<Result> => whenUnlocked(() => this.#query(database, statement));
      return {
        query,
        queryLocked: (_, statement) => query(statement),
        begin: async () => {
          await whenUnlocked(() => database.exec('BEGIN IMMEDIATE'));
        },
        lock: async () => {},
        release: async () => {
          this.#turns.give();
          if (database.inTransaction) database.exec('ROLLBACK');
        },
      };
    } catch (error) {
      this.#turns.give();
      throw error;
    }
  }

  faultOf(error: unknown): Fault {
    return /^SQLITE_(ERROR|CONSTRAINT|MISMATCH|RANGE)/.test(codeOf(error)) ? 'statement' : 'refused';
  }

  async close(): Promise<void> {
    // The turn is kept, since libsql does not survive the use of a closed database.
    await this.#turns.take();
    this.#database?.close();
  }

  /** SQLite would go on writing to a file that someone has deleted, where no other process sees it. */
  #checkFile(): void {
    if (statSync(this.#file, { throwIfNoEntry: false })?.ino === this.#inode) return;
    this.#prepared.clear();
    this.#database!.close();
    this.#database = undefined;
    throw new Error(`${this.#file} was deleted or replaced`);
  }

  async #open(): Promise<Database.Database> {
    mkdirSync(dirname(this.#file), { recursive: true, mode: 0o700 });
    // SQLite would let everyone read a new file. Its other files take the mode of this one.
    if (!existsSync(this.#file)) closeSync(openSync(this.#file, 'a', 0o600));
    const database = new Database(this.#file);
    try {
      await whenUnlocked(() => database.exec(SETTINGS));
      this.#inode = statSync(this.#file).ino;
      return database;
    } catch (error) {
      database.close();
      throw error;
    }
  }

  #query(database: Database.Database, { texts, values }: Statement): Result {
    const text = texts.join('?');
    const prepared = this.#prepared.get(text) ?? database.prepare(text);
    this.#prepared.set(text, prepared);
    if (prepared.columns().length === 0) return { rows: [], changes: prepared.run(values.map(bound)).changes };
    const rows = prepared.all(values.map(bound)) as Result['rows'];
    return { rows, changes: rows.length };
  }
}
