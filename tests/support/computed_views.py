"""A per-process cache of computed views, shared by the tests that only read them."""

import functools

from gibbslab.app.engine import url_codec
from gibbslab.app.state.context import Context


@functools.cache
def compute_view(link):
    """Return the AppState of `link`, with a warm cache, and its result. Do not mutate either."""
    app_state = url_codec.parse_url_strict(link, Context())
    return app_state, app_state.view.compute_final_result(app_state.state, app_state.context)
