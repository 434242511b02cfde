"""Resolves the ids that links and pages use. Tabs with one `group` appear there as a single tab."""

from collections.abc import Mapping

from gibbslab.core import checks
from gibbslab.core.errors import UserInputError

from ..figures.view import Tab

type Tabs = Mapping[str, Tab]


def list_header_tabs(tabs: Tabs) -> list[tuple[str, str]]:
    """Return the id and title of each tab in the page's header."""
    return list({tab.public_id: tab.title for tab in tabs.values()}.items())


def list_group(tabs: Tabs, public_id: str) -> list[Tab]:
    return [tab for tab in tabs.values() if public_id in (tab.public_id, tab.id)]


def find_tab(tabs: Tabs, tab_id: str, view_id: str | None = None) -> Tab:
    """Return the tab of the group `tab_id` that has `view_id`, or without one its first."""
    group = list_group(tabs, tab_id)
    if not group and tab_id == "custom":
        raise UserInputError("tab=custom needs a lab that was started with --plugin FILE.py")
    if not group:
        checks.validate_choice("tab", tab_id, dict(list_header_tabs(tabs)))
    tabs_by_view = {view.id: tab for tab in group for view in tab.views}
    if view_id is None or not group[0].group:
        return group[0]
    return tabs_by_view[checks.validate_choice("view", view_id, tabs_by_view)]
