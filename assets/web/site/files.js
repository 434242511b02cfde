// @ts-check
// Fetches the site's own files. Each name ends in the CRC-32 of its content, so every response is verified:
// a host may answer a missing file with its index page, and a cache may hold that answer.

import CRC32 from "crc-32";

/** The site manifest, which app/site_builder prepends to this script. */
// @ts-expect-error
export const site = /** @type {any} */ (SITE);

/** @param {string} name */
export const resolveSiteUrl = (name) => new URL(name, site.baseUrl).href;

/** The host responded, but it does not have this page's version of a file. */
export class InvalidFileError extends Error {
  name = "InvalidFileError";
  message = "a file of the site is missing or damaged. If the site has been updated, reload the page";
}

/**
 * @param {string} name
 * @param {Uint8Array} content
 */
function matchesChecksum(name, content) {
  const checksum = (CRC32.buf(content) >>> 0).toString(16).padStart(8, "0");
  return name.includes(`${checksum}.`);
}

/**
 * @param {string} name
 * @param {(byteCount: number) => void} [onprogress]  Gets each chunk's size, and a negative size before a retry.
 * @param {AbortSignal} [signal]
 */
export async function fetchFile(name, onprogress = () => {}, signal = undefined) {
  for (const cache of /** @type {RequestCache[]} */ (["force-cache", "reload"])) {
    const response = await fetch(resolveSiteUrl(name), { cache, signal });
    if (!response.ok) continue;
    /** @type {Transformer<Uint8Array, Uint8Array>} */
    const progressTransformer = {
      transform(chunk, stream) {
        onprogress(chunk.length);
        stream.enqueue(chunk);
      },
    };
    const body = response.body?.pipeThrough(new TransformStream(progressTransformer));
    const content = new Uint8Array(await new Response(body).arrayBuffer());
    if (matchesChecksum(name, content)) return content;
    onprogress(-content.length);
  }
  throw new InvalidFileError();
}

/**
 * For Python's imports, which cannot await. Only a worker may call it.
 * @param {string} name
 */
export function fetchFileSync(name) {
  // XMLHttpRequest has no cache mode, so the retry uses a distinct URL.
  for (const query of ["", `?retry=${Date.now()}`]) {
    const request = new XMLHttpRequest();
    request.open("GET", resolveSiteUrl(name) + query, false);
    request.responseType = "arraybuffer";
    request.send();
    const content = new Uint8Array(request.response);
    if (matchesChecksum(name, content)) return content;
  }
  throw new InvalidFileError();
}

/**
 * Verifying a module also repairs the browser's cache, from which `import` then takes it.
 * @param {string} name
 */
export async function importFile(name) {
  await fetchFile(name);
  return import(resolveSiteUrl(name));
}
