import pytest
from helpers import settings

from seafind_ros.core.files import whole
from seafind_ros.core.settings import Settings, fields
from seafind_ros.outputs.fingerprint import fingerprint
from seafind_ros.outputs.folder import OutputFolder

FREE_TEXT = [name for name, field in fields(Settings) if field.annotation is str and not field.metadata]


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


@pytest.mark.parametrize("name", FREE_TEXT)
def test_it_covers_a_file_that_any_setting_names(tmp_path, name):
    named = tmp_path / "density-earlier.npz"
    write(named, "one")
    arguments = (tmp_path / "dive", (), settings(**{name: str(named)}))
    before = fingerprint(*arguments)
    write(named, "another")
    assert fingerprint(*arguments) != before


@pytest.mark.parametrize(
    ("dive", "changed"),
    [
        ("dives/one", "dives/one/frames.csv"),
        ("dives/one", "model/density.npz"),
        ("bag/metadata.yaml", "bag/0.mcap"),
        ("acfr/i20210430_010203_cv", "acfr/renav/stereo_pose_est.data"),
    ],
)
def test_it_covers_the_files_of_the_dive_and_the_model(tmp_path, dive, changed):
    write(tmp_path / changed, "one")
    (tmp_path / "acfr/i20210430_010203_cv").mkdir(parents=True)
    arguments = (tmp_path / dive, [tmp_path / "model"], Settings())
    before = fingerprint(*arguments)
    write(tmp_path / changed, "another")
    assert fingerprint(*arguments) != before


def test_it_follows_links_even_in_a_loop(tmp_path):
    write(tmp_path / "images/1.png", "one")
    (tmp_path / "dive").mkdir()
    (tmp_path / "dive/left").symlink_to(tmp_path / "images")
    (tmp_path / "dive/again").symlink_to(tmp_path / "dive")
    before = fingerprint(tmp_path / "dive", (), Settings())
    write(tmp_path / "images/1.png", "another")
    assert fingerprint(tmp_path / "dive", (), Settings()) != before


def test_it_covers_the_settings_but_not_the_number_of_threads(tmp_path):
    plain = fingerprint(tmp_path, (), Settings())
    assert fingerprint(tmp_path, (), settings(camera__min_size_m=0.1)) != plain
    assert fingerprint(tmp_path, (), settings(inference__threads=3)) == plain


def test_results_that_lie_within_the_dive_do_not_change_it(tmp_path):
    before = fingerprint(tmp_path, (), Settings())
    for dive in ("first", "second"):
        folder = OutputFolder(tmp_path / "out", dive, Settings())
        folder.finish()
        folder.close()
    with whole(tmp_path / "out/density-second.npz") as partial:
        partial.write_text("being saved")
        assert fingerprint(tmp_path, (), Settings()) == before
