"""An assertion that a view's results fill every table that its figure declares."""

from computed_views import compute_view


def assert_tables_filled(*cases, exempt=()):
    """Assert that `cases`, links or AppStates of one view, together fill each declared table.

    The tables in `exempt` need the user's data.
    """
    states = [compute_view(c.rstrip("&"))[0] if isinstance(c, str) else c for c in cases]
    (view,) = {id(state.view): state.view for state in states}.values()
    results = [view.compute_final_result(state.state, state.context) for state in states]
    filled_tables = {
        n for r in results for n, table in r.tables.items() if any(map(len, table.values()))
    }
    script_tables = {table for pane in view.panes.values() for table in pane.script_tables}
    assert not view.required_columns.keys() - script_tables - filled_tables - {*exempt}, (
        f"empty table in {view.id}"
    )
