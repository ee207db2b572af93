import runpy
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from seafind_ros.core.errors import SettingsError
from seafind_ros.core.parameter_files import read_yaml
from seafind_ros.core.settings import Settings, load, parse

ROOT = Path(__file__).parent.parent


def test_config_and_reference_page_match_the_schema():
    for path, text in runpy.run_path(str(ROOT / "scripts/describe_settings.py"))["texts"]().items():
        assert path.read_text(encoding="utf-8") == text, "run make settings"


def test_the_config_holds_the_defaults():
    assert load(ROOT / "config/seafind.yaml") == Settings()


@pytest.mark.parametrize(
    "content",
    [
        b"camera:\n  min_size_m: 0.2\n",
        b"navigation.axes: NED\ncamera.min_size_m: 2e-1\nmounts:\n",
        b"\xef\xbb\xbfcamera:\r\n  min_size_m: '0.2'\r\n",
        "camera: {min_size_m: .2}".encode("utf-16"),
        b"/auv/camera_anomaly:\n  ros__parameters:\n    use_sim_time: true\n    camera:\n      min_size_m: 0.2\n",
    ],
)
def test_files_as_people_save_them(tmp_path, content):
    (tmp_path / "a.yaml").write_bytes(content)
    assert load(tmp_path / "a.yaml").camera.min_size_m == 0.2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("camera.min_size: 1", "unknown setting camera.min_size; did you mean camera.min_size_m"),
        ("camera.min_size_m: -1", "camera.min_size_m = -1"),
        ("camera.min_size_m: .nan", "camera.min_size_m"),
        ("camera.min_size_m: yes", "should be a number"),
        ("camera.min_size_m: 0,2", "camera.min_size_m = '0,2'"),
        ("camera.min_size_m: 9", "must be less than max_size_m"),
        ("navigation.datum: [150.7, -35.0]", "navigation.datum"),
        ("inference: {provider: cpu, require_gpu: true}", "require_gpu rules out"),
        ("camera: {wait_s: 1}\ncamera: {backlog_s: 1}", "camera is given twice"),
        ("camera: [", "not valid YAML"),
        ("navigation.axes:", "navigation.axes = None"),
        ("just words", "name: value"),
        ("dive: ../elsewhere", "dive"),
    ],
)
def test_a_bad_setting_is_named(text, message):
    with pytest.raises(SettingsError, match=message):
        parse(read_yaml(text, "file"))


@given(st.text("camera.wit_s:{}[]&*!-,01 \n", max_size=40))
def test_any_text_is_settings_or_a_one_line_error(text):
    try:
        outcome = repr(parse(read_yaml(text, "file")))
    except SettingsError as error:
        outcome = str(error)
    assert "\n" not in outcome
