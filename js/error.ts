/** Why a request was refused, or what is wrong with a setting. */
export type ErrorCode =
  | "misconfigured"
  | "method_not_allowed"
  | "source_not_allowed"
  | "wrong_verify_token"
  | "body_too_large"
  | "body_incomplete"
  | "body_consumed"
  | "missing_header"
  | "malformed_header"
  | "stale_timestamp"
  | "bad_signature"
  | "replayed_nonce"
  | "ambiguous_replay"
  | "in_progress"
  | "handler_failed"
  | "store_unavailable";

/** An HTTP response, to be sent as it is. */
export interface Answer {
  status: number;
  headers: [name: string, value: string][];
  body: string;
}

/** A refusal. Its message never holds a secret, a body or an expected signature. */
export class VarcoError extends Error {
  override readonly name = "VarcoError";
  readonly code: ErrorCode;
  /** The HTTP status to answer with. */
  readonly status: number;
  /** The whole answer, with any header that the sender needs. */
  declare readonly answer: Answer;

  constructor(code: ErrorCode, message: string, answer: Answer) {
    super(message);
    this.code = code;
    this.status = answer.status;
    Object.defineProperties(this, { answer: { value: answer }, [BRAND]: { value: true } });
  }

  /**
   * A program can hold two copies of this class, as when a bundler takes both module formats.
   * @internal
   */
  static override [Symbol.hasInstance](value: unknown): boolean {
    return typeof value === "object" && value !== null && BRAND in value;
  }
}

const BRAND = Symbol.for("varco.error");
