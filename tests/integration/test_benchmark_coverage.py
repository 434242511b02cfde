import dataclasses
import inspect
from pathlib import Path

import pytest

from gibbslab import core
from gibbslab.app.engine import url_codec
from gibbslab.app.state.context import Context


@pytest.mark.model
def test_benchmarks_cover_public_api_and_use_valid_links(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2])
    from benchmarks import calls, inputs

    timed_names = {name.partition(",")[0] for subject in calls.SUBJECTS for name in subject(1)}
    public_names = {
        name
        for name, value in vars(core).items()
        if (callable(value) and not inspect.isclass(value))
        or (inspect.isclass(value) and not dataclasses.is_dataclass(value))
    }
    assert public_names - timed_names == {"UserInputError"}
    for link, _ in inputs.make_sized_views(1).values():
        url_codec.parse_url_strict(link, Context())
