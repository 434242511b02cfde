import pytest
from filelock import FileLock
from hypothesis import settings

from driver import PageDriver, Server, launch_chromium
from gibbslab.app.datasets import models
from gibbslab.core.attention import checkpoint
from static_site import FileHost, build_test_site

# A test's pages close before optimised code pays for its compilation. These save a quarter of the
# CPU time, and the headless shell a third.
LOW_CPU_FLAGS = [
    "--disable-gpu",
    "--disable-site-isolation-trials",
    "--disable-software-rasterizer",
    "--js-flags=--no-turbofan --no-maglev --single-threaded-gc",
]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def server():
    with Server() as instance:
        yield instance


@pytest.fixture(scope="session")
def browser():
    with launch_chromium("chromium-headless-shell", flags=LOW_CPU_FLAGS) as instance:
        yield instance


@pytest.fixture(scope="session")
def site(tmp_path_factory, worker_id):
    """A directory with a static site under blog/lab/. Parallel test processes share one build."""
    base = tmp_path_factory.getbasetemp()
    root = (base if worker_id == "master" else base.parent) / "site"
    with FileLock(f"{root}.lock"):
        if not root.exists():
            build_test_site(root)
    return root


@pytest.fixture
def file_host(site):
    with FileHost(site, use_gzip=True) as instance:
        yield instance


@pytest.fixture
def site_driver(file_host, browser):
    """A PageDriver for the static site, with no link open yet. Any page error fails the test."""
    driver = PageDriver(browser, f"{file_host.url}blog/lab/")
    yield driver
    errors = driver.collect_errors()
    driver.context.close()
    assert not [error for error in errors if not (file_host.not_found_pattern and "404" in error)]


@pytest.fixture
def open_page(server, browser):
    """`open_page(query, **context)` returns a PageDriver. Any page error fails the test."""
    drivers = []

    def create_driver(query="", *, require_final=True, url=None, **context):
        drivers.append(PageDriver(browser, url or server.url, **context))
        return drivers[-1].open_link(query, require_final)

    yield create_driver
    errors = []
    for driver in drivers:
        errors += driver.logged_errors if driver.page.is_closed() else driver.collect_errors()
        driver.context.close()
    print(server.read_log())
    assert not errors


@pytest.fixture
def no_models(monkeypatch):
    for name, model in list(models.REGISTRY.items()):
        unloaded_model = models.Model(name, model.source, model.shape, model.megabytes)
        monkeypatch.setitem(models.REGISTRY, name, unloaded_model)
    monkeypatch.setattr(checkpoint, "find_model", lambda name: None)


@pytest.fixture(autouse=True)
def fail_on_internal_error(request, caplog):
    """Fail a test that logs to "gibbslab": sessions log internal errors instead of raising them."""
    yield
    if not request.node.get_closest_marker("logs_internal_error"):
        assert not [r.getMessage() for r in caplog.get_records("call") if r.name == "gibbslab"]
