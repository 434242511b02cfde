"""Write assets/attention/. It downloads four models, and needs the extras assets and transformers.

python tools/make_attention_examples.py
python tools/make_attention_examples.py --only-relations  # needs only MiniLM, and no extra
"""

import argparse
import json

import numpy as np

from gibbslab.app.datasets import examples, head_scans, predictions, relations
from gibbslab.app.tabs.attention.head_scan import AUTOMATIC_HEAD_COUNT
from gibbslab.assets import ASSETS
from gibbslab.core import AttentionHeads, Transformer, ablate_heads, read_attention

_IMAGENET_MEAN, _IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)  # as DINOv2 expects


def compute_sweep(language_model: Transformer, text: str, scope: str) -> predictions.Sweep:
    sweep, runner = (
        predictions.Sweep.from_scope(language_model, scope),
        predictions.Rerunner(lambda: language_model, text),
    )
    for gain in dict.fromkeys((1.0, *examples.GAINS)):
        for task in predictions.create_tasks(sweep, gain, with_continuations=True):
            list(runner.run_task(task, sweep))
    return sweep


def write_predictions(language_model: Transformer) -> None:
    recordings = {
        name: {
            scope: compute_sweep(language_model, text, scope).to_json_dict()
            for scope in predictions.RECORDED_SCOPES
        }
        for name, text in examples.PROMPTS.items()
    }
    content = json.dumps(recordings, separators=(",", ":"))
    (examples.DATA_DIRECTORY / "guesses.json").write_text(content + "\n")


def write_ioi_scan() -> None:
    """Record the map, and the sweeps of the heads that Predict selects at first."""
    ablation = ablate_heads(head_scans.IOI_MODEL, head_scans.IOI_PROMPTS, head_scans.IOI_METRIC)
    lowest = ablation.to_dataframe().nsmallest(AUTOMATIC_HEAD_COUNT, "value")
    ablation.sweep_heads(zip(lowest["layer"], lowest["head"], strict=True))
    (ASSETS / head_scans.IOI_FILE).write_text(
        head_scans.serialize_results(ablation.experiment.results)
    )


def write_photo() -> None:
    from PIL import Image
    from skimage.data import astronaut

    photo = np.asarray(Image.fromarray(astronaut()).resize((224, 224), Image.Resampling.LANCZOS))
    pixel_values = ((photo / 255 - _IMAGENET_MEAN) / _IMAGENET_STD).astype(np.float32)
    parts = read_attention(
        f"facebook/{examples.PHOTO_MODEL}", inputs=pixel_values.transpose(2, 0, 1)
    )
    heads = parts["self"]
    assert isinstance(heads, AttentionHeads)
    q, k = (np.asarray(vectors, np.float16) for vectors in (heads.queries, heads.keys))
    np.savez_compressed(ASSETS / examples.PHOTO_FILE, q=q, k=k, image=photo)


def main() -> None:
    parser = argparse.ArgumentParser(description="Write assets/attention/.")
    parser.add_argument("--only-relations", action="store_true", help="write only relations.npz")
    arguments = parser.parse_args()
    examples.DATA_DIRECTORY.mkdir(exist_ok=True)
    recording = relations.run_sentences(Transformer.load(examples.MODEL))
    relations.save_recording(recording, ASSETS / relations.RECORDING_FILE)
    if arguments.only_relations:
        return

    models = {name: Transformer.load(name) for name in examples.MODELS}
    for (model, name), file in examples.HEAD_FILES.items():
        examples.save_heads(models[model].run(examples.TEXTS[name]), examples.DATA_DIRECTORY / file)

    language_model = Transformer.load(examples.LANGUAGE_MODEL)
    write_predictions(language_model)
    write_ioi_scan()
    write_photo()


if __name__ == "__main__":
    main()
