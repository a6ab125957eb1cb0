import { SMALL_BYTES } from '../../base/chore.ts';
import { markBigIntegers, stringifyJson } from '../../base/json.ts';
import { KIB, MIB } from '../../base/units.ts';
import { MARKS, Trace } from '../journal/trace.ts';
import type { Driver } from '../sandbox/engine/engine.ts';
import type { LibraryAnswer, LibraryFailure } from '../sandbox/guest/bridge.ts';
import { callLibrary } from '../sandbox/services/library.ts';
import { LookupRefused, LOOKUPS } from '../sandbox/services/lookups.ts';
import { RANDOM_SERVICES } from '../sandbox/services/random.ts';
import { SERVICES } from '../sandbox/services/services.ts';
import { LARGE_BYTES } from '../workers/job.ts';
import type { CallName } from '../workers/task-board.ts';
import type { WorkerContext } from '../workers/task-loop.ts';
import type { ListedCall } from './call-list.ts';
import { libraryTooLarge, tooManyCalls } from './failures.ts';
import { foreseenStandIn } from './foresight.ts';
import type { Asked, Ledger, SliceEvent, SliceInput } from './messages.ts';
import type { SliceScope } from './operation.ts';
import { OPERATIONS } from './operations.ts';
import { Stopped } from './outcome.ts';
import type { SliceReplay } from './slice-replay.ts';

/** What a log line weighs beyond its text, so that empty lines are bounded too. */
const LOG_LINE_BYTES = 16;
/** Each refused attempt is recorded, so a script that goes on and on past its limit has to be ended. */
const MAX_ATTEMPTS_PAST_LIMIT = 10_000;
/** The main thread takes a message whole, so none is to be long work. */
const MAX_EVENTS = 64;

/** Answers one slice of one script, and keeps its ledger. */
export class ScriptHost implements Driver, SliceScope {
  readonly input: SliceInput;
  readonly ledger: Ledger;
  readonly worker: WorkerContext;
  readonly trace = new Trace();
  /** Set in a resumed run. */
  replay?: SliceReplay;
  /** What the guest passed to `finish`. */
  outcome?: { resultJson: string; failureJson: string };
  /** Stand-ins that the script gets in this slice, once it waits. */
  foreseen?: Array<[id: number, json: string]>;
  /** Requests wait here to share a message. Logs go at once, so that they outlive a worker that is killed. */
  #events: SliceEvent[] = [];
  /** Of the texts in those requests. No account pays for them until the main thread has them. */
  #waitingLength = 0;
  #boardIsFull = false;

  constructor(input: SliceInput, worker: WorkerContext) {
    this.input = input;
    this.worker = worker;
    this.ledger = input.ledger ?? { requests: {}, logBytes: 0, droppedLogs: 0, droppedLogBytes: 0, calls: {} };
  }

  takeEvents(): SliceEvent[] {
    const events = this.#events;
    this.#events = [];
    this.#waitingLength = 0;
    const text = this.trace.take();
    if (text) events.unshift({ type: 'trace', text });
    const { droppedLogs: count, droppedLogBytes: bytes } = this.ledger;
    if (bytes > 0 || count > 0) events.push({ type: 'dropped-logs', count, bytes });
    return events;
  }

  tick(): void {
    if (this.worker.isAborted()) throw new Stopped({ code: 'cancelled', message: 'The script was stopped.' });
    if (this.#events.length > 0 || this.trace.length > SMALL_BYTES) this.#flush();
  }

  now(): number {
    const time = this.replay?.now() ?? Date.now();
    this.trace.addReading(time);
    return time;
  }

  request(guestId: number | string, operation: string, detailsJson: string, body: string): void {
    const id = Number(guestId);
    const check = (count: number): unknown => OPERATIONS[operation]!.check(JSON.parse(detailsJson), body, count, this);
    const { calls } = this.ledger;
    // A recorded call counts against no limit, and only the gate can say which tool a call is to.
    const asked: Asked & SliceEvent = {
      type: 'asked',
      id,
      operation,
      request: check(this.replay ? 0 : this.#count(operation)),
    };
    this.replay?.recall(asked);
    const count = this.replay && !asked.recalled ? this.#count(operation) : 0;
    if (count > this.input.limits.maxToolCalls) {
      this.ledger.calls = calls;
      asked.request = check(count);
    }
    if (this.ledger.standIn && !this.replay) this.#foresee(asked);
    this.trace.add(MARKS.asked, id);
    this.#events.push(asked);
    this.#waitingLength += detailsJson.length + body.length;
    if (this.#boardIsFull || this.#events.length >= MAX_EVENTS || this.#waitingLength >= LARGE_BYTES) this.#flush();
  }

  #foresee(asked: Asked): void {
    const standIn = foreseenStandIn(asked, this.ledger);
    if (!standIn) return;
    asked.isForeseen = true;
    (this.foreseen ??= []).push([asked.id, JSON.stringify(standIn)]);
  }

  #count(operation: string): number {
    const count = (this.ledger.requests[operation] = (this.ledger.requests[operation] ?? 0) + 1);
    const { limits } = this.input;
    if (count > limits.maxToolCalls + MAX_ATTEMPTS_PAST_LIMIT) {
      const { code, message } = tooManyCalls(limits, this.ledger.requests);
      throw new Stopped({ code, message: `${message} Stop at the first such error.` });
    }
    return count;
  }

  recheck({ id, operation, request, entry }: Asked): void {
    const asked: Asked & SliceEvent = {
      type: 'rechecked',
      id,
      operation,
      request: OPERATIONS[operation]!.recheck!(request, this),
    };
    this.replay?.unmatch(entry);
    this.replay?.recall(asked);
    if (asked.recalled) this.ledger.requests[operation]!--;
    this.#events.push(asked);
    this.#flush();
  }

  noteCall({ server, tool }: CallName): void {
    this.#boardIsFull = !this.worker.board.addUntold(server, tool);
  }

  noteUnread(call: ListedCall | undefined): void {
    this.#events.push({ type: 'unread', call });
  }

  addNote(text: string | undefined): void {
    if (text) this.#events.push({ type: 'note', text });
  }

  log(level: string, messageJson: string): void {
    const text = String(JSON.parse(messageJson));
    const room = this.input.limits.maxOutputKb * KIB - this.ledger.logBytes;
    if (room <= 0) {
      this.ledger.droppedLogBytes += Buffer.byteLength(text);
      if (++this.ledger.droppedLogs === 1) this.#flush();
      return;
    }
    const msg = text.slice(0, room);
    this.ledger.logBytes += msg.length + LOG_LINE_BYTES;
    this.ledger.droppedLogBytes += msg.length < text.length ? Buffer.byteLength(text.slice(room)) : 0;
    this.#events.push({ type: 'log', json: JSON.stringify({ level: level.slice(0, 8), msg }) });
    this.#flush();
  }

  ask(service: string, argumentsJson: string): string {
    try {
      const args = JSON.parse(argumentsJson) as never[];
      return stringifyJson([this.#serve(service, args)]);
    } catch (error) {
      if (error instanceof LookupRefused) return this.#refuse(error);
      const { name, message } = error as Error;
      return JSON.stringify({ name, message });
    }
  }

  #refuse({ failure }: LookupRefused): string {
    if (this.#events.push({ type: 'refused', code: failure.code }) >= MAX_EVENTS) this.#flush();
    return JSON.stringify([{ failure }]);
  }

  #serve(service: string, args: never[]): unknown {
    const { caller, servers, seed } = this.input;
    if (Object.hasOwn(LOOKUPS, service))
      return LOOKUPS[service]!(this.worker.replica.view(caller, 'script', servers), ...args);
    if (Object.hasOwn(RANDOM_SERVICES, service))
      return RANDOM_SERVICES[service]!(seed, (this.ledger.draws ??= { uuids: 0, bytes: 0 }), ...args);
    return SERVICES[service]!(...args);
  }

  library(name: string, input: string | Buffer, optionsJson: string): LibraryAnswer {
    return callLibrary(name, input, optionsJson, this.input.limits.memoryMb * MIB);
  }

  noRoom(neededBytes: number): LibraryFailure {
    return { name: 'RangeError', code: 'too_large', message: libraryTooLarge(this.input.limits, neededBytes).message };
  }

  markBigIntegers(json: string): string | undefined {
    const marked = markBigIntegers(json);
    return marked && marked.mark + marked.text;
  }

  finish(resultJson: string, failureJson: string): void {
    this.outcome = { resultJson, failureJson };
  }

  #flush(): void {
    this.#boardIsFull = false;
    this.worker.sendInterim(this.takeEvents());
  }
}
