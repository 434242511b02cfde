"""The tab registry, in page header order."""

from ..view_api import Tab
from . import attention, connections, hopfield, kernel, lattice, sdm, start

_TAB_MODULES = (start, lattice, hopfield, attention, sdm, kernel, connections)

TABS: dict[str, Tab] = {module.TAB.id: module.TAB for module in _TAB_MODULES}
