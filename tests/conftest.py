import pytest


def pytest_addoption(parser):
    parser.addoption(
        "--no-skips", action="store_true", help="count a skip as a failure"
    )


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("--no-skips"):
        report.outcome = "failed"
    return report


@pytest.fixture
def project(tmp_path, monkeypatch):
    """An empty folder, made the working directory."""
    monkeypatch.chdir(tmp_path)
    return tmp_path
