"""Model-labelled sentences for two relations, with recorded scores of `examples.MODEL`.

A language model wrote the sentences and their labels. `tools/make_attention_examples.py` writes
the recording.
"""

import json
import re
from dataclasses import asdict
from functools import cache
from pathlib import Path

import numpy as np

from gibbslab.assets import get_data_path
from gibbslab.core import LabelledQuery, RelationScores, TokenizedText, Transformer, score_relation

RECORDING_FILE = "attention/relations.npz"
# {query} and [target]. Even indices are the selection set, and odd indices are held out.
SENTENCES = {
    "reference": (
        "The [girl] thanked the waiter before {she} left.",
        "The [king] ignored the women because {he} was busy.",
        "The boys called their [aunt] because {she} was ill.",
        "The nurses woke the [man] and {he} complained.",
        "[Mary] gave the boys some bread before {she} ate.",
        "[Peter] wrote to the sisters whenever {he} could.",
        "The farmer sold the [horses] since {they} were old.",
        "The teacher moved the [chairs] so {they} faced north.",
        "When the [bridge] collapsed, people said {it} was old.",
        "After the [storm] hit the villages, {it} weakened.",
        "Tom met [Anna] just as {she} was leaving.",
        "Laura phoned [David] but {he} was asleep.",
        "The [dogs] chased a cat until {they} tired.",
        "The [students] liked the book that {they} read.",
        "The children dropped the [vase] and {it} broke.",
        "We opened the old [door] very slowly, yet {it} stuck.",
        "Last night my [brother] said {he} saw foxes.",
        "On Monday the [queen] announced {she} would travel.",
        "The men pushed the [car] uphill until {it} started.",
        "The girls watched the [candle] while {it} burned.",
        "[Birds] avoid the lake in winter, when {they} migrate.",
        "[Water] fills the pipes in autumn, and then {it} freezes.",
        "His sister asked the [boy] what {he} wanted.",
        "Her husband told the [actress] that {she} had won.",
        "Although the [ship] carried many guns, {it} sank.",
        "Because the [workers] had no contract, {they} quit.",
        "A thief took the [keys] from where {they} hung.",
        "A cook washed the [apples] well before {they} were cut.",
        "The old [woman] fed the pigs as {she} sang.",
        "The young [prince] rode past the guards, and {he} waved.",
        "Doctors tested the new [drug] and found {it} worked.",
        "Critics hated the long [film], though {it} sold well.",
        "[John] knew {he} had upset Sarah.",
        "[Emma] feared {she} had lost Paul.",
        "In the garden, the [roses] died because {they} froze.",
        "At the station, a [train] stopped and {it} waited.",
    ),
    "subject": (
        "The [keys] to the cabinet {are} missing.",
        "The [roof] of the houses {leaks} badly.",
        "Every morning the [baker] {opens} his shop.",
        "After the long war, [prices] {rose} again.",
        "[Children] who like music often {sing} well.",
        "[Trees] that grow near rivers {need} space.",
        "The [man] in the red coat {bought} milk.",
        "A [letter] from my two aunts {arrived} today.",
        "In spring the [river] usually {floods} the road.",
        "At night the [guards] rarely {leave} the gate.",
        "The [book] that the students read {was} dull.",
        "The [cakes] that my mother baked {were} sweet.",
        "When rain fell, the [players] on the field {ran}.",
        "As the sun set, a [boat] with sails {appeared}.",
        "Where {does} your older [brother] work?",
        "Why {are} the small [dogs] barking?",
        "Our new [teacher] {speaks} three languages.",
        "The hungry [cat] {caught} a mouse.",
        "[Water] from the hills {feeds} the lake.",
        "[Smoke] from old factories {covers} the town.",
        "The [woman] beside the doors quietly {closed} her bag.",
        "The [pilot], tired after two flights, {slept} late.",
        "I think the [road] through town {ends} here.",
        "She said the [price] of eggs {fell} sharply.",
        "Behind the church {stands} a [tower].",
        "Under the bridge {lived} an old [man].",
        "The [farmers] whom the king had taxed {refused} to pay.",
        "The [girl] whom the boys had followed {turned} around.",
        "Last year my [uncle] finally {sold} his farm.",
        "On Sundays the [shops] never {open} early.",
        "Two [soldiers] with rifles {crossed} the square.",
        "Many [people] in cities {own} no car.",
        "Despite the cold, the [birds] by the pond {stayed}.",
        "Before the game, the [coach] of both teams {spoke}.",
        "[Doctors] {wash} their hands often.",
        "[Snow] {blocked} the mountain road.",
    ),
}

type Recording = dict[str, list[LabelledQuery]]


def _run_sentence(model: Transformer, sentence: str) -> LabelledQuery:
    def remove_markup(text: str) -> str:
        return re.sub(r"[\[\]{}]", "", text)

    # A word's first token follows [CLS] and the tokens before it, which exclude [SEP].
    query, target = (
        len(model.vocabulary.tokenize_text(prefix).ids) - 1 if prefix else 1
        for prefix in (remove_markup(sentence[: sentence.index(mark)]) for mark in "{[")
    )
    return LabelledQuery.from_heads(model.run(remove_markup(sentence)), query, target)


def run_sentences(model: Transformer) -> Recording:
    """Run a BERT `model` on SENTENCES."""
    return {name: [_run_sentence(model, s) for s in texts] for name, texts in SENTENCES.items()}


def save_recording(recording: Recording, file: Path) -> None:
    """Write the scores as float16, relative to each head's maximum to reduce rounding error."""
    labels = {
        name: [(asdict(e.text), e.query, e.target) for e in examples]
        for name, examples in recording.items()
    }
    rows = [e.scores - e.scores.max(-1, keepdims=True) for r in recording.values() for e in r]
    scores = np.concatenate(rows, axis=-1).astype(np.float16)
    np.savez_compressed(file, labels=json.dumps(labels).encode(), scores=scores)


@cache
def load_recording() -> Recording:
    with np.load(get_data_path(RECORDING_FILE)) as file:
        labels, scores = json.loads(file["labels"].item()), file["scores"].astype(np.float32)
    scores.flags.writeable = False
    recording: Recording = {name: [] for name in labels}
    for name, entries in labels.items():
        for text, query, target in entries:
            row, scores = np.split(scores, [len(text["ids"])], axis=-1)
            recording[name].append(LabelledQuery(TokenizedText(**text), query, target, row))
    return recording


def split_examples(
    examples: list[LabelledQuery],
) -> tuple[list[LabelledQuery], list[LabelledQuery]]:
    """Return the selection set and the held-out set."""
    return examples[::2], examples[1::2]


@cache
def score_recording(relation: str) -> RelationScores:
    return score_relation(*split_examples(load_recording()[relation]))
