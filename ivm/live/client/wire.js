const longestQuery = 6000; // proxies commonly allow a request's first line 8 KB

/**
 * Sends a form to the handler. It is a GET where it can be, since an application may have routed nothing else there.
 * @param {string} url
 * @param {URLSearchParams} form
 * @param {RequestInit} init
 */
export async function request(url, form, init) {
  if (String(form).length > longestQuery) {
    const headers = new Headers(init.headers);
    headers.delete("Content-Type");
    const response = await fetch(url, { ...init, headers, method: "POST", body: form }).catch(() => null);
    // Any other answer may be to the method, from a router or a guard against forged forms.
    if (response && (response.ok || [401, 409, 429].includes(response.status) || response.status >= 500)) return response;
    form = new URLSearchParams([...form].filter(([name]) => !name.startsWith("digest.")));
  }
  return fetch(`${url}?${form}`, { ...init, cache: "no-store" });
}

/**
 * @param {ReadableStream<Uint8Array>} body
 * @param {() => void} alive Called whenever bytes arrive.
 */
export async function* lines(body, alive) {
  const reader = body.getReader();
  const decoder = new TextDecoder();
  let unfinished = "";
  for (let read; !(read = await reader.read()).done; ) {
    alive();
    const parts = decoder.decode(read.value, { stream: true }).split("\n");
    parts[0] = unfinished + parts[0];
    unfinished = parts.pop() ?? "";
    yield* parts;
  }
}
