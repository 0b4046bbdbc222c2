/**
 * Returns a client of the handler at a URL. It connects when a view has a subscriber, and keeps trying.
 * @param {string | URL} url
 * @param {Options} [options]
 * @returns {Client}
 */
export function connect(url: string | URL, options?: Options): Client;
/**
 * One state of a view. It is frozen, and whatever did not change is the same object as in the last one.
 */
export type Snapshot<Row> = {
    /**
     * The last result received, or none once the view is refused.
     */
    rows: readonly Row[];
    /**
     * Only while "live" are the rows current.
     */
    status: "loading" | "live" | "reconnecting" | "error";
    /**
     * What the server said, while the status is "error".
     */
    error: Failure | null;
};
export type Failure = {
    readonly message: string;
    readonly status: number;
};
/**
 * A store for React's useSyncExternalStore and Svelte's $. It is followed while it has subscribers.
 */
export type View<Row> = {
    /**
     *   Calls the listener now and after each change, until the returned function is called.
     */
    subscribe: (listener: (snapshot: Snapshot<Row>) => void) => () => void;
    getSnapshot: () => Snapshot<Row>;
};
export type Value = string | number | bigint | boolean | Uint8Array | {
    $blob: string;
} | null;
export type Params = Record<string, Value | readonly Value[] | undefined>;
export type Client = {
    /**
     *   Returns the same store for equal names and parameters, so it may be called while rendering.
     *   A Go handler gets each parameter as text, with booleans as 1 and 0, and without those that are null or
     *   undefined. An array is its parameter once for each item. For `freshet serve` each keeps its type.
     */
    view: <Row = Record<string, any>>(name: string, params?: Params) => View<Row>;
};
export type Options = {
    /**
     * A function is called for each attempt.
     */
    headers?: HeadersInit | (() => HeadersInit | Promise<HeadersInit>) | undefined;
    /**
     * As for fetch.
     */
    credentials?: RequestCredentials | undefined;
};
export type Operation = {
    op: string;
    path: string;
    from?: string;
    value?: unknown;
};
export type News = {
    rows?: unknown[];
    patch?: Operation[];
    error?: string;
    status?: number;
};
export type Store = {
    target: string;
    types: string;
    snapshot: Snapshot<any>;
    listeners: Set<(snapshot: Snapshot<any>) => void>;
};
