// @ts-check
// Asks the browser not to evict this site's storage, once the user has saved work in it.

let isRequested = false;

export function requestPersistence() {
  if (isRequested) return;
  isRequested = true;
  navigator.storage?.persist?.().catch(() => {}); // the API exists on secure pages only
}
