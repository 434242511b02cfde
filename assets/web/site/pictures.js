// @ts-check
// Reads the user's files for Python. Python has no image decoder here, so the browser decodes images.

const MAX_SIDE_PX = 512;
const MAX_PIXEL_COUNT = 100e6;

/** @param {File} file */
async function decodeCentralSquare(file) {
  const bitmap = await createImageBitmap(file).catch(() => {
    if (!file.size) throw new Error("the file's data is empty");
    throw new Error("this browser cannot read that as a picture. Save it as a JPEG, PNG or WebP file");
  });
  try {
    const { width, height } = bitmap;
    if (width * height > MAX_PIXEL_COUNT) throw new Error("the file's data is over the limit of 100 megapixels");
    const cropSide = Math.min(width, height);
    const side = Math.min(cropSide, MAX_SIDE_PX);
    const canvasContext = /** @type {OffscreenCanvasRenderingContext2D} */ (
      new OffscreenCanvas(side, side).getContext("2d")
    );
    canvasContext.imageSmoothingQuality = "high";
    canvasContext.drawImage(
      bitmap,
      (width - cropSide) >> 1,
      (height - cropSide) >> 1,
      cropSide,
      cropSide,
      0,
      0,
      side,
      side,
    );
    return { side, bytes: canvasContext.getImageData(0, 0, side, side).data.buffer };
  } finally {
    bitmap.close();
  }
}

/**
 * @param {{name: string, file: File}} upload
 * @param {boolean} isPicture
 */
export async function openFile({ name, file }, isPicture) {
  try {
    return { name, error: "", ...(isPicture ? await decodeCentralSquare(file) : { bytes: await file.arrayBuffer() }) };
  } catch (/** @type {any} */ cause) {
    return { name, error: cause instanceof DOMException ? "this file cannot be opened" : cause.message };
  }
}
