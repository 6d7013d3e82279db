import pytest


@pytest.fixture
def check_bounds(known_miss):
    """Asserts that figures meet their bounds. A known miss is a strict expected failure."""

    def check(figures):
        assert [(f.label, str(f)) for f in figures if f.fails] == []
        known = [f for f in figures if f.known_miss is not None]
        assert [f.label for f in known if f.holds] == [], "Delete these from KNOWN_MISSES."
        if known:
            known_miss("; ".join(f"{f.label} {f}" for f in known))
        assert all(f.holds for f in figures)

    return check


@pytest.fixture(scope="session")
def features(tmp_path_factory, worker_id):
    """A cache for the benchmarks that read the same recordings, shared between workers."""
    folder = tmp_path_factory.getbasetemp()
    return (folder if worker_id == "master" else folder.parent) / "features"
