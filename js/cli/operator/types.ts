// What the operator API answers with. docs/operator-api.md explains each field.

export interface Status {
  healthy: boolean;
  configErrors: { path: string; message: string }[];
  routes: (Route | { name: string; healthy: false; unreachable: true })[];
}

export interface Route {
  name: string;
  scheme: string | null;
  removed: boolean;
  healthy: boolean;
  unreachable?: undefined;
  error: string | null;
  rotatingUntil: string | null;
  accepted: number;
  duplicates: number;
  unwanted: number;
  storageBytes: number;
  origins: Origin[];
  secrets: Secret[];
  rejections: { counts: Record<string, number>; recent: Rejection[] };
  traffic: Hour[];
}

export interface Origin {
  name: string;
  state: "up" | "down" | "paused" | "stranded";
  backlog: number;
  oldestPendingAt: string | null;
  dead: number;
  delivered: number;
  lastSuccessAt: string | null;
  downSince: string | null;
  secrets: Secret[];
}

export interface Secret {
  name: string;
  firstSeenAt: string | null;
  lastMatchedAt: string | null;
  expiresAt: string | null;
  rotationDue: boolean;
}

export interface Rejection {
  at: string;
  error: string;
  message: string;
  secretsTried: string[];
}

export interface Hour {
  hour: string;
  accepted: number;
  delivered: number;
  failed: number;
  rejected: number;
}

export const STATES = ["pending", "delivered", "dead", "unwanted", "erased"] as const;
export type State = (typeof STATES)[number];

/** An id is unique only within its route. */
export interface EventName {
  route: string;
  id: string;
}

export interface StoredEvent extends EventName {
  senderId: string;
  type: string | null;
  venue: string | null;
  orderKey: string | null;
  acceptedAt: string;
  state: State;
  size: number;
  hasBody: boolean;
  contentType: string | null;
  contentEncoding: string | null;
  query: string | null;
  deliveries: Delivery[];
  bodyBase64?: string | null;
}

export interface Delivery {
  origin: string;
  state: State;
  webhookId: string;
  tries: number;
  replays: number;
  attempts: Attempt[];
}

export interface Attempt {
  at: string;
  tookMs: number;
  status: number | null;
  error: string | null;
}

export const FILTERS = ["state", "origin", "type", "id", "key", "since", "until"] as const;
export type Filter = Partial<Record<(typeof FILTERS)[number], string>>;
