"""Accessibility checks with axe."""

from axe_playwright_python.sync_playwright import Axe


def find_serious_violations(page):
    violations = Axe().run(page).response["violations"]
    serious_violations = [v for v in violations if v["impact"] in ("serious", "critical")]
    return [(v["id"], [node["html"][:120] for node in v["nodes"][:3]]) for v in serious_violations]
