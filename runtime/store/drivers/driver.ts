/** What the store needs of a database, and the messages that ask the store's thread for it. */
import type { Statement, Value } from './statement.ts';

/** How long a statement may take, and how long it may wait for a connection or a lock. */
export const TIMEOUT_MS = 5000;

export interface Result {
  rows: Record<string, Value>[];
  changes: number;
}

export interface Connection {
  query(statement: Statement): Promise<Result>;
  /** Starts a transaction that holds this lock. */
  begin(lock: string): Promise<void>;
  lock(name: string): Promise<void>;
  /** A whole transaction of one statement. */
  queryLocked(lock: string, statement: Statement): Promise<Result>;
  /** Whatever has not been committed is rolled back. */
  release(): Promise<void>;
}

export interface Driver {
  connect(): Promise<Connection>;
  faultOf(error: unknown): Fault;
  close(): Promise<void>;
}

/**
 * - `statement`: the statement is wrong, which is a fault of ours
 * - `busy`: the database works, but the statement did not get its turn in time
 * - `refused`: the database is down or turns us away, and says so at once
 * - `silent`: the database does not answer, so each try costs the whole timeout
 */
export type Fault = 'statement' | 'busy' | 'refused' | 'silent';

export class Busy extends Error {}

export type Request =
  | { kind: 'query'; statement: Statement; transaction?: number }
  | { kind: 'query-locked'; statement: Statement; lock: string }
  | { kind: 'begin' | 'lock'; lock: string; transaction: number }
  | { kind: 'commit' | 'rollback'; transaction: number }
  | { kind: 'close' };

export type Response = { id: number } & ({ result?: Result } | { fault: Fault; message: string });
