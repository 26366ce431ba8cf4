// Calls the admin API, with the admin token that this tab holds.

const TOKEN = 'sluice-admin-token';
const STATUS_TIMEOUT_MS = 5000;

export const token = {
  get: () => sessionStorage.getItem(TOKEN),
  set: (value) => sessionStorage.setItem(TOKEN, value),
  forget: () => sessionStorage.removeItem(TOKEN),
};

// A call may rightly take long, as a cancellation does. So none has a time limit: all are given up once the status goes unanswered.
let underWay = new AbortController();

// call returns the answer's JSON, or its CSV as a Blob.
// It throws an Error whose message is for the operator, with the HTTP status if there was one.
export async function call(method, path, body, signal = underWay.signal) {
  // A header carries bytes, and the server compares them with the token's UTF-8.
  const headers = token.get() ? { Authorization: `Bearer ${String.fromCharCode(...new TextEncoder().encode(token.get()))}` } : {};
  let response, answer;
  try {
    response = await fetch(`admin/v1/${path}`, {
      method, headers, signal, body: body && new Blob([JSON.stringify(body)], { type: 'application/json' }),
    });
    answer = await (response.headers.get('Content-Type').startsWith('text/csv') ? response.blob() : response.json());
  } catch {
    throw new Error(`Sluice does not answer.${method === 'GET' ? '' : ' The change may still be made: check once it is back.'}`);
  }
  if (!response.ok) throw Object.assign(new Error(answer.error?.message ?? response.statusText), { status: response.status });
  return answer;
}

export async function fetchStatus() {
  try {
    return await call('GET', 'status', undefined, AbortSignal.timeout(STATUS_TIMEOUT_MS));
  } catch (error) {
    underWay.abort();
    underWay = new AbortController();
    throw error;
  }
}
