/** What the tests can ask of the driver pod. */
export * from './load.ts';
export * from './requests.ts';
export * from './servers.ts';
