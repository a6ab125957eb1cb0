const timeOrigin = Date.now();

export const performance = { timeOrigin, now: (): number => Date.now() - timeOrigin };
