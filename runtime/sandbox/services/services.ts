import { randomUUID } from 'node:crypto';

/** What guest code asks of the host through `ask`. Arguments come from the guest, so a service checks them. */
export type Service = (...args: never[]) => unknown;

export const SERVICES: Record<string, Service> = {
  uuid: () => randomUUID(),
};
