import pytest

from pockmark import UsageError
from pockmark.ingest.config import load_config
from support import ROOT, assert_one_line, run

SMALLEST = """\
model: leaf-spot
server: 127.0.0.1:8001   # leave out to scan in-process
store: results
sources:
  - name: bench
    folder: incoming     # or url:, or device:
"""
CAMERA = SMALLEST.replace("folder: incoming", "url: rtsp://admin:hunter2@camera.example/live")


@pytest.fixture
def load(tmp_path):
    def write_and_load(text, encoding="utf-8"):
        (tmp_path / "rig.yaml").write_text(text, encoding=encoding)
        return load_config(tmp_path / "rig.yaml")

    return write_and_load


def test_the_smallest_configuration(load, tmp_path):
    config = load(SMALLEST)
    assert (config.store, config.sources[0].folder) == (tmp_path / "results", tmp_path / "incoming")
    assert load(SMALLEST.replace("\n", "\r\n"), "utf-8-sig") == load(SMALLEST, "utf-16") == config


def test_what_looks_like_a_number_stays_as_typed(load):
    source = load(SMALLEST + "    trial: 007\n    replication: no\n").sources[0]
    assert (source.trial, source.replication) == ("007", "no")


@pytest.mark.parametrize(
    "path", sorted((ROOT / "ingest").glob("*.yaml")), ids=lambda path: path.name
)
def test_the_ready_configurations_load(path, monkeypatch):
    monkeypatch.setenv("CAMERA_PASSWORD", "x")
    assert load_config(path).sources


def test_a_password_from_the_environment_may_have_any_sign(load, monkeypatch):
    monkeypatch.setenv("PW", "a@b/c#1")
    config = load(CAMERA.replace("hunter2", "${PW}"))
    assert "admin:a%40b%2Fc%231@camera" in config.sources[0].url.get_secret_value()
    assert "a%40b" not in repr(config)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (
            SMALLEST.replace("folder", "foldr"),
            "line 6: unknown key 'foldr'; did you mean 'folder'?",
        ),
        (SMALLEST.replace("store", "Store"), "line 3: unknown key 'Store'; did you mean 'store'?"),
        (SMALLEST.replace("model: leaf-spot\n", ""), "model is missing"),
        (SMALLEST + "store: other\n", "line 7: store is set twice"),
        (SMALLEST + "\ttrial: x\n", "line 7"),
        (SMALLEST + "confidence: 0,5\n", "line 7: confidence"),
        (SMALLEST + "    pattern: '(?P<plot>.*)'\n", "line 7: pattern: needs a group"),
        (SMALLEST + "    trigger: every\n", "trigger is for video"),
        (SMALLEST + "    mm_per_px: -1\n", "line 7: mm_per_px"),
        (SMALLEST + "    device: 0\n", "line 5: sources: a source needs exactly one"),
        (SMALLEST + "  - {name: Bench, folder: other}\n", "two sources are named"),
        (SMALLEST + "  - {name: inner, folder: incoming/a}\n", "within"),
        (SMALLEST.replace("bench", "../bench"), "line 5: name: expected up to 64 letters"),
        (CAMERA + "    trigger: interval\n", "interval_s"),
        (CAMERA + "    trigger: motion\n", "line 7: trigger"),
        (CAMERA.replace("hunter2", "${UNSET_FOR_THIS_TEST}"), "UNSET_FOR_THIS_TEST is not set"),
        (CAMERA.replace("rtsp", "rstp"), "line 6: url"),
        (CAMERA.replace("url: ", "url: '"), "line"),
        (CAMERA.replace("url: ", "").replace("/live", "/live: 1"), "line 6"),
        (CAMERA.replace("url: ", "url: [").replace("/live", "/live]"), "line 6: url"),
        ("", "missing"),
        ("just words", "key: value"),
        ("a: &a [*a]", "nested too deeply"),
        ("[" * 5000, "YAML"),
    ],
)
def test_a_mistake_is_named_with_its_line_and_no_password(load, text, words):
    with pytest.raises(UsageError) as raised:
        load(text)
    assert words in str(raised.value)
    assert "hunter2" not in str(raised.value)


def test_a_wrong_start_makes_nothing(tmp_path):
    (tmp_path / "rig.yaml").write_text("model: maize\n" + SMALLEST.split("\n", 2)[2])
    assert_one_line(run("ingest", tmp_path / "rig.yaml"), "unknown model")
    assert_one_line(run("ingest", tmp_path / "absent.yaml"), "cannot read")
    assert [path.name for path in tmp_path.iterdir()] == ["rig.yaml"]
