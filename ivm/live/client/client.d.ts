/** One state of a view. It is frozen, and whatever did not change is the same object as in the last one. */
export interface Snapshot<Row> extends Health {
  /** The last result received, or none once the view is refused. */
  readonly rows: readonly Row[];
}

export interface Health {
  /** Only while "live" are the rows current. */
  readonly status: "loading" | "live" | "reconnecting" | "error";
  /** What went wrong, while the status is "error". */
  readonly error: Failure | null;
}

export interface Failure {
  readonly message: string;
  /** As in HTTP, or 0 if the server cannot be reached. */
  readonly status: number;
}

/** What React's useSyncExternalStore and Svelte's $ ask for. */
export interface Store<State> {
  /** Calls the listener now and after each change, until the returned function is called. */
  subscribe: (listener: (state: State) => void) => () => void;
  getSnapshot: () => State;
  /** Returns the state before anything has loaded, for rendering on a server. */
  getServerSnapshot: () => State;
}

/** A view is followed while it has subscribers, and forgets its rows when they have gone. */
export interface View<Row> extends Store<Snapshot<Row>> {}

export interface MovableView<Row, P = Params> extends View<Row> {
  /** Changes the parameters. The old rows stay, with the status "loading", until the new ones have come. */
  setParams: (params: P) => void;
}

export type Value = string | number | bigint | boolean | Uint8Array | { $blob: string } | null;

/**
 * A Go handler gets each parameter as text, with booleans as 1 and 0, and without those that are null or
 * undefined. An array is its parameter once for each item. For `freshet serve` each keeps its type.
 */
export type Params = Record<string, Value | readonly Value[] | undefined>;

/** Returns the rows as they will be after a write. It may be called many times, and must leave its arguments alone. */
export type Overlay<Row = any, P = any> = (rows: readonly Row[], params: P) => readonly Row[];

export interface Client {
  /** Returns the same store for equal names and parameters, so it may be called while rendering. */
  view<Row = Record<string, any>>(name: string, params?: Params): View<Row>;
  /** Returns a store of its own, for a search box or an endless scroll. */
  movable<Row = Record<string, any>>(name: string, params?: Params): MovableView<Row>;
  /**
   * Shows a change at once in the views that have an overlay by their name, and calls send once earlier writes are over.
   * The overlays go when the views include the write, or when it fails. It fails if send rejects or gives a Response that
   * is not ok, and the promise then rejects. For a Response, the error has its status, and its text as the message.
   */
  write<Result>(send: () => Promise<Result>, overlays: Record<string, Overlay>): Promise<Result>;
  /** The worst state among the views that have subscribers. */
  health: Store<Health>;
}

/** A client that checks names, parameters and rows against what `freshet types` has written. */
export interface TypedClient<Q extends Shapes<Q>> {
  view<Name extends keyof Q>(name: Name, ...params: Given<Q[Name]["params"]>): View<Q[Name]["row"]>;
  movable<Name extends keyof Q>(name: Name, ...params: Given<Q[Name]["params"]>): MovableView<Q[Name]["row"], Exact<Q[Name]["params"]>>;
  write<Result>(send: () => Promise<Result>, overlays: { [Name in keyof Q]?: Overlay<Q[Name]["row"], Q[Name]["params"]> }): Promise<Result>;
  health: Store<Health>;
}

export type Shapes<Q> = { [Name in keyof Q]: { params: object; row: unknown } };
type Exact<P> = keyof P extends never ? Record<string, never> : P;
type Given<P> = {} extends P ? [params?: Exact<P>] : [params: P];

export interface Options {
  /** A function is called for each attempt to connect, and when views come or go. */
  headers?: HeadersInit | (() => HeadersInit | Promise<HeadersInit>);
  /** As for fetch. */
  credentials?: RequestCredentials;
}

/** Returns a client of the handler at a URL. It connects when a view has a subscriber, and keeps trying. */
export function connect(url: string | URL, options?: Options): Client;
export function connect<Q extends Shapes<Q>>(url: string | URL, options?: Options): TypedClient<Q>;

export interface Items<Row> {
  /** Tells which row is which. */
  key: (row: Row) => unknown;
  /** Makes an empty element for a new row. */
  create: () => Element;
  /** Fills it in, then and whenever the row changes. */
  update: (element: any, row: Row) => void;
}

/**
 * Keeps a parent's children equal to a view's rows, until the returned function is called. A row keeps its
 * element and that keeps the focus. Nothing moves while a pointer is pressed on the list, and the second half
 * of a double click never reaches a row that has moved under it.
 */
export function renderList<Row>(parent: Element, view: View<Row>, items: Items<Row>): () => void;
