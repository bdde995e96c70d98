// `useStream` cancels a run and reads the history past its transport, with a client of LangGraph's server at the
// transport's `apiUrl`. Those requests are answered here, through the fetch that the SDK lets a page put in place.

/** Where the SDK's `overrideFetchImplementation` keeps it. */
const SDK_FETCH = Symbol.for("lg:fetch_implementation");

export const API_URL = "chatfold://transport";

/** What stops each run that this page has begun, until it ends. */
export const stoppers = new Map<string, () => Promise<void>>();

let installed: typeof fetch | undefined;

/** Any other request goes where it went before. */
export function answerSideRequests(): void {
  const holder = globalThis as { [SDK_FETCH]?: typeof fetch };
  const former = holder[SDK_FETCH];
  if (installed && former === installed) return;
  installed = async (address, init) => {
    const url = address instanceof Request ? address.url : String(address);
    if (!url.startsWith(API_URL)) return (former ?? fetch)(address, init);
    const [, run = ""] = /\/runs\/([^/]+)\/cancel/.exec(url) ?? [];
    // The SDK would repeat a request that failed for a minute, and then hide the error.
    await stoppers.get(run)?.().catch(reportError);
    return Response.json([]);
  };
  holder[SDK_FETCH] = installed;
}
