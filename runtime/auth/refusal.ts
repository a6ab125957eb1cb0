/** Why a request has no caller. The text goes to whoever sent it, and never quotes the token. */
export interface Refusal {
  refused: string;
  /** 503 where the token may be good, but cannot be checked now. */
  status: 401 | 503;
}

export function invalid(refused: string): Refusal {
  return { refused, status: 401 };
}

export const NO_TOKEN = invalid('Send a bearer token in the Authorization header.');

export const UNKNOWN_TOKEN = invalid('The token is not a known API key, nor a JWT of a trusted issuer.');
