// Reads what app/state/serialization.py writes.

const ARRAYS = {
  uint8: Uint8Array, int8: Int8Array, uint16: Uint16Array, int16: Int16Array,
  uint32: Uint32Array, int32: Int32Array, float32: Float32Array, float64: Float64Array,
};

export function bytesOf(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return bytes;
}

export function base64Of(bytes) {
  let text = "";
  for (let at = 0; at < bytes.length; at += 8192) text += String.fromCharCode(...bytes.subarray(at, at + 8192));
  return btoa(text);
}

const PART_BYTES = 5400; // as base64 this fits the frame socket's limit on a message

export function partsOf(bytes) {
  const length = Math.ceil(bytes.length / PART_BYTES);
  return Array.from({ length }, (_, i) => base64Of(bytes.subarray(i * PART_BYTES, (i + 1) * PART_BYTES)));
}

export function decode(text) {
  return JSON.parse(text, (_, value) => {
    if (typeof value?.$number === "string") return Number(value.$number);
    if (typeof value?.$array !== "string") return value;
    return Object.assign(new ARRAYS[value.dtype](bytesOf(value.$array).buffer), { shape: value.shape });
  });
}
