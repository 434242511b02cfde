// @ts-check
// Link parsing. Only Python validates a link's keys.

/**
 * Returns the keys of the query, and then those of the fragment.
 * @param {string | null | undefined} link  A query or a whole URL.
 */
export const parseLink = (link) => new URLSearchParams(link?.replace(/^[^#]*\?/, "").replace("#", "&"));

/** @param {string} url */
export const isLoopback = (url) => /^((.+\.)?localhost|127(\.\d+){3}|\[::1\]|0\.0\.0\.0)$/.test(new URL(url).hostname);
