// Sends the visitor's files to the server in their order, several to a request.

const MOST_FILES = 32;
const MEGABYTE = 2 ** 20;

function batches(files, mostBytes) {
  const all = [];
  let bytes = Infinity;
  for (const file of files) {
    if (bytes + file.size > mostBytes || all.at(-1).length === MOST_FILES) all.push([]), (bytes = 0);
    all.at(-1).push(file);
    bytes += file.size;
  }
  return all;
}

async function post(page, target, files, tries = 3) {
  const form = new FormData();
  for (const file of files) form.append("file", file, encodeURIComponent(file.name));
  await page.session.waitUntilIdle();
  const { id } = page.session;
  try {
    page.handleStoreChanges(await (await page.session.sendRequest(`upload/${target}`, form)).json());
  } catch (error) {
    const unsent = error instanceof TypeError;
    if (unsent) await page.session.transport.checkConnection();
    // What a lost session had taken never reached this browser, so the next one gets it again.
    if (tries && !error.final && !(page.session.isReady && page.session.id === id)) return post(page, target, files, tries - 1);
    // One unreadable file, such as a dropped directory, fails its whole request.
    if (unsent && files.length > 1) for (const file of files) await post(page, target, [file]);
    else page.host.showNotice(`${files.map(({ name }) => name).join(", ")}: ${unsent ? "the server could not be reached, so nothing was added. Try again." : error.message}`);
  }
}

// `target` is "tab/view/control", so the files arrive even if another view has been opened since.
export async function sendFiles(page, target, megabytes, files) {
  const fits = (file) => file.size <= megabytes * MEGABYTE;
  for (const { name, size } of files.filter((file) => !fits(file))) {
    page.host.showNotice(`${name}: this file is ${(size / MEGABYTE).toFixed(1)} MB, and a file may be at most ${megabytes} MB. Choose a smaller one.`);
  }
  let done = 0;
  for (const batch of batches(files.filter(fits), Math.min(megabytes, 16) * MEGABYTE)) {
    page.showProgress(done / files.length, files.length > 1 ? `Reading file ${done + 1} of ${files.length}…` : `Reading ${batch[0].name}…`);
    await post(page, target, batch);
    done += batch.length;
  }
}
