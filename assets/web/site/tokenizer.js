// @ts-check
// Reads a model's tokenizer.json in the browser. app/hosts/worker/tokenizer.py calls it.

import { Tokenizer } from "@huggingface/tokenizers";

// JavaScript's own \s differs from Unicode's white space at U+0085 and U+FEFF.
const BYTE_LEVEL_PATTERN =
  /'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\p{White_Space}\p{L}\p{N}]+|\p{White_Space}+(?!\P{White_Space})|\p{White_Space}+/gu;
const RARE_IDEOGRAPHS = /[\u{20000}-\u{2A6DF}\u{2A700}-\u{2B81F}\u{2B920}-\u{2CEAF}\u{2F800}-\u{2FA1F}]/gu;

/**
 * Patches `step` to behave as in the Rust library, with which the models were trained.
 * @param {any} step A normalizer or a pre-tokenizer, or a sequence of them.
 */
function patchStep(step) {
  for (const childStep of step?.normalizers ?? step?.tokenizers ?? []) patchStep(childStep);
  const config = step?.config ?? {};
  if (config.type === "ByteLevel") step.pattern = BYTE_LEVEL_PATTERN;
  if (config.type === "Digits") step.pattern = config.individual_digits ? /\P{N}+|\p{N}/gu : /\P{N}+|\p{N}+/gu;
  if (config.type === "BertNormalizer") {
    const normalize = step.normalize.bind(step);
    step.normalize = (/** @type {string} */ text) => {
      const spacedText = config.handle_chinese_chars ? text.replace(RARE_IDEOGRAPHS, " $& ") : text;
      // Rust lowercases each letter independently, so a word never ends in ς.
      return normalize(config.lowercase ? spacedText.replaceAll("Σ", "σ") : spacedText);
    };
  }
}

/** @param {string} jsonText The content of tokenizer.json. */
export function openTokenizer(jsonText) {
  const defaults = { normalizer: null, pre_tokenizer: null, post_processor: null, decoder: null, added_tokens: [] };
  const tokenizer = new Tokenizer({ ...defaults, ...JSON.parse(jsonText) }, { clean_up_tokenization_spaces: false });
  patchStep(tokenizer.normalizer);
  patchStep(tokenizer.pre_tokenizer);
  return {
    /** @param {string} text */
    encode: (text) => tokenizer.encode(text).ids,
    /** @param {number[]} ids */
    decode: (ids) => tokenizer.decode(ids, { skip_special_tokens: false }),
    /** @param {number} id */
    idToToken: (id) => tokenizer.id_to_token(id),
    /** @param {string} token */
    tokenToId: (token) => tokenizer.token_to_id(token),
  };
}
