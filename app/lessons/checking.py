"""The checks of `gibbslab check`: a scene's claims, and errors that would appear only in class."""

import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from ..engine import transitions, url_codec
from ..engine.app_state import AppState
from ..state import serialization
from ..state.context import Context
from .models import Claim, Scene

_COLOUR_MACROS = ("energy", "entropy", "state", "weight", "muted")
_FORMULA = re.compile(r"\$\$(.+?)\$\$|\$(\S(?:[^$]*?\S)??)\$(?!\d)", re.DOTALL)


def evaluate_claims(scene: Scene, seed_offset: int = 0) -> Iterator[tuple[Claim, bool, str]]:
    """Yield (claim, whether it holds, actual value). `seed_offset` is added to the scene's seed."""
    numbers: dict[str, Mapping[str, Any]] = {}
    for claim in scene.claims:
        link = claim.link
        if link not in numbers:
            numbers[link] = compute_numbers(
                url_codec.parse_url_strict(link, Context()), seed_offset
            )
        if claim.number in numbers[link]:
            actual = numbers[link][claim.number]
            yield (
                claim,
                claim.is_satisfied_by(actual),
                f"{actual:.6g}" if isinstance(actual, float) else str(actual),
            )
        else:
            yield claim, False, f"no such number; this view has {', '.join(numbers[link])}"


def compute_numbers(app_state: AppState, seed_offset: int) -> Mapping[str, Any]:
    seeds = {k: v + seed_offset for k, v in app_state.state.to_dict().items() if k.endswith("seed")}
    app_state = transitions.set_values(app_state, seeds)
    return app_state.view.compute_final_result(app_state.state, app_state.context).numbers


def lint_scene(scene: Scene, macros: Collection[str]) -> Iterator[str]:
    """Yield each problem. `macros` are the LaTeX commands that KaTeX knows, without a backslash."""
    for name in scene.broken_commands:
        yield f"\\{name} stands in double quotes, which turn it into a new line; use single quotes"
    texts = {**scene.prose, "equation": f"$${scene.prose['equation']} $$"}
    texts |= {f"choice {n}": f"{c.text}\n\n{c.why}" for n, c in enumerate(scene.choices, 1)}
    for field_name, text in texts.items():
        for formula in map("".join, _FORMULA.findall(text)):
            yield from (f"{field_name}: {problem}" for problem in _lint_latex(formula, macros))
    if scene.choices and not any(choice.right for choice in scene.choices):
        yield "no choice is marked with right = true"
    if scene.run and has_same_figure(scene.link, scene.run):
        yield "run changes nothing that this figure shows"


def _lint_latex(formula: str, macros: Collection[str]) -> Iterator[str]:
    for name in dict.fromkeys(re.findall(r"\\(?:([a-zA-Z]+)|.)", formula)):
        if name and name not in macros and name not in _COLOUR_MACROS and "\\def" not in formula:
            yield f"\\{name} is not a LaTeX command that the page knows"
    unescaped = re.sub(r"\\.", "", formula)
    if unescaped.count("{") != unescaped.count("}"):
        yield f"the braces of {formula.strip()} do not match"


def has_same_figure(link: str, other_link: str) -> bool:
    app_states = before, after = [
        url_codec.parse_url_strict(link, Context()) for link in (link, other_link)
    ]
    if before.view is not after.view or before.get_layout().panes != after.get_layout().panes:
        return False
    old, new = before.state.to_dict(), after.state.to_dict()
    if all(old[key] == new[key] for key in old):
        return True
    encoded = [
        serialization.DeltaEncoder().encode_result([*app_state.iter_results()][-1])
        for app_state in app_states
    ]
    return all(encoded[0][part] == encoded[1][part] for part in ("tables", "summary", "equation"))
