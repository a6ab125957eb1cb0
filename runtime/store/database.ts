import { Worker } from 'node:worker_threads';
import { messageOf } from '../../base/thrown.ts';
import type { Fault, Request, Response, Result } from './drivers/driver.ts';
import type { DatabaseLocation } from './location.ts';
import type { Queries, Statement, Transaction } from './sql.ts';

const CLOSE_LIMIT_MS = 1000;

export class DatabaseFault extends Error {
  readonly fault: Fault;

  constructor(fault: Fault, message: string) {
    super(message);
    this.fault = fault;
  }
}

function queriesOf(query: (statement: Statement) => Promise<Result | undefined>): Queries {
  const all = async <Row>(statement: Statement): Promise<Row[]> => (await query(statement))!.rows as Row[];
  return {
    all,
    one: async <Row>(statement: Statement) => (await all<Row>(statement))[0],
    run: async (statement) => (await query(statement))!.changes,
  };
}

/** A database as the main thread has it: statements go to the store's thread, which is started again if it ends. */
export class Database {
  readonly queries = queriesOf((statement) => this.#ask({ kind: 'query', statement }));
  readonly #location: DatabaseLocation;
  readonly #pending = new Map<number, (response: Response) => void>();
  #thread: Worker | undefined;
  #lastId = 0;
  #isClosed = false;

  constructor(location: DatabaseLocation) {
    this.#location = location;
  }

  async transaction<T>(name: string, work: (transaction: Transaction) => Promise<T>): Promise<T> {
    const transaction = ++this.#lastId;
    const lock = async (name: string): Promise<void> => {
      await this.#ask({ kind: 'lock', lock: name, transaction });
    };
    try {
      await this.#ask({ kind: 'begin', lock: name, transaction });
      const result = await work({
        ...queriesOf((statement) => this.#ask({ kind: 'query', statement, transaction })),
        lock,
      });
      await this.#ask({ kind: 'commit', transaction });
      return result;
    } catch (error) {
      // The first error is the one to tell. A connection that cannot roll back has lost the transaction anyway.
      await Promise.allSettled([this.#ask({ kind: 'rollback', transaction })]);
      throw error;
    }
  }

  async runLocked(lock: string, statement: Statement): Promise<number> {
    return (await this.#ask({ kind: 'query-locked', statement, lock }))!.changes;
  }

  async close(): Promise<void> {
    const thread = this.#thread;
    const closing = thread && this.#ask({ kind: 'close' });
    this.#isClosed = true;
    const timer = setTimeout(() => void thread?.terminate(), CLOSE_LIMIT_MS);
    await Promise.allSettled([closing]);
    clearTimeout(timer);
    await thread?.terminate();
  }

  async #ask(request: Request): Promise<Result | undefined> {
    if (this.#isClosed) throw new DatabaseFault('busy', 'the store has been closed');
    const id = ++this.#lastId;
    const thread = (this.#thread ??= this.#start());
    thread.postMessage({ id, request });
    thread.ref();
    const response = await new Promise<Response>((resolve) => this.#pending.set(id, resolve));
    this.#pending.delete(id);
    if (this.#pending.size === 0 && !this.#isClosed) thread.unref();
    if ('fault' in response) throw new DatabaseFault(response.fault, response.message);
    return response.result;
  }

  #start(): Worker {
    const url = new URL(import.meta.resolve('#runtime/store/thread-main'));
    let message = "the store's thread ended";
    return new Worker(url, {
      workerData: this.#location,
      execArgv: [],
      resourceLimits: { maxYoungGenerationSizeMb: 4 },
    })
      .on('message', (response: Response) => this.#pending.get(response.id)?.(response))
      .on('error', (error) => (message = messageOf(error)))
      .on('exit', () => {
        this.#thread = undefined;
        for (const [id, settle] of this.#pending) settle({ id, fault: 'refused', message });
      });
  }
}
