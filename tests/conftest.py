import os
import shutil
import ssl
import sys
from contextlib import redirect_stdout, suppress
from io import StringIO
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, settings

from examples import make_office
from training.traffic.packets import write_pcap
from zeekml import bundled

settings.register_profile(
    "quick", derandomize=True, max_examples=60, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.register_profile("fuzz", settings.get_profile("quick"), max_examples=3000)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))

ROOT = Path(__file__).parent.parent
os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"


@pytest.fixture(autouse=True, scope="session")
def own_state_folder(tmp_path_factory):
    os.environ["XDG_STATE_HOME"] = str(tmp_path_factory.mktemp("state"))


def pytest_configure(config):
    config.addinivalue_line("markers", "zeek: needs zeek on PATH")
    if shutil.which("zeek-config"):
        os.environ["ZEEKPATH"] = f"{os.popen('zeek-config --zeekpath').read().strip()}:{bundled.SCRIPTS}"


def pytest_runtest_setup(item):
    if item.get_closest_marker("zeek") and not shutil.which("zeek"):
        pytest.skip("needs zeek on PATH")


@pytest.fixture(params=["builtin", pytest.param("zeek", marks=pytest.mark.zeek)])
def engine(request):
    return request.param


@pytest.fixture(scope="session")
def example():
    return ROOT / "examples" / "office.pcap"


@pytest.fixture(scope="session")
def office(tmp_path_factory):
    """The example without its check-in and its tunnel: one incident for each model."""
    return write_pcap(tmp_path_factory.mktemp("example") / "office.pcap", make_office.office())


@pytest.fixture(scope="session")
def hour(tmp_path_factory):
    """The capture of ``bad_hour``, its logs from the built-in engine, and what that scan said."""
    from tests import bad_hour, support

    folder, said = tmp_path_factory.mktemp("hour"), StringIO()
    capture = write_pcap(folder / "hour.pcap", bad_hour.packets())
    with redirect_stdout(said):
        assert support.cli("scan", capture, "--out", folder / "logs", "--engine", "builtin") == 0
    return SimpleNamespace(capture=capture, logs=folder / "logs", said=said.getvalue())


@pytest.fixture(scope="session")
def shared_data():
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs the public data sets in ../shared/data")
    return folder


@pytest.fixture(scope="session")
def client_hello():
    outgoing = ssl.MemoryBIO()
    with suppress(ssl.SSLWantReadError):
        ssl.create_default_context().wrap_bio(ssl.MemoryBIO(), outgoing, server_hostname="tls.example").do_handshake()
    return outgoing.read()
