"""A dive that is given a site, as the contacts node and `seafind run` both follow it."""

from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from helpers import contacts, fix, observation, odometry, settings
from visits import THREE, add_to_site, apply, cards, judged, letters, play

from seafind_ros.core.errors import OutputError
from seafind_ros.core.records import SECOND_NS
from seafind_ros.core.results import SwathResult
from seafind_ros.geometry.boxes import SeabedBox
from seafind_ros.geometry.coverage import Cells
from seafind_ros.geometry.plane import LocalPlane
from seafind_ros.geometry.transforms import PlanarTransform
from seafind_ros.navigation.georeference import EarthTransform
from seafind_ros.outputs.folder import OutputFolder


def watching(site, folder, dive="live"):
    return closing(OutputFolder(folder, dive, settings(contacts__site=str(site))))


def test_a_live_dive_takes_only_what_is_new_for_new(two_dives, tmp_path):
    known = cards(two_dives)
    apply(two_dives, judged(known["a"], "rejected"), judged(known["d"], "accepted", label="mine"))
    before = (two_dives / "site.sqlite").read_bytes()
    ever_new, ever_gone = set(), set()
    with watching(two_dives, tmp_path / "out") as output:
        manager = output.manager
        for _ in play(THREE[2], manager):
            ever_new |= {contact.id for contact in manager.ranked() if contact.site.status == "new"}
            manager.watch.review()
            ever_gone.update(manager.gone)
        names = letters(manager)
        sites = {names[contact.id]: contact.site for contact in manager.ranked(every=True)}
        assert {names[manager.association.find(id_).id] for id_ in ever_new} == {"f"}
        assert {letter: site.id for letter, site in sites.items()} == {"f": 0} | {x: known[x]["id"] for x in "ade"}
        assert sites["d"].label == "mine"
        assert sorted(names[contact.id] for contact in manager.ranked()) == ["d", "e", "f"]
        assert manager.gone == sorted(known[letter]["id"] for letter in "bc")
        assert ever_gone <= set(manager.gone)
        assert "1 contacts are dismissed, since the site has them as rejected" in manager.remarks()
        output.finish()
    assert sorted(one["site_status"] for one in contacts(tmp_path / "out") if one["state"] != "dismissed") == [
        "known",
        "known",
        "new",
    ]
    assert (two_dives / "site.sqlite").read_bytes() == before


def test_a_restarted_dive_still_knows_the_site(one_dive, tmp_path):
    with watching(one_dive, tmp_path / "out") as output:
        list(play(THREE[1], output.manager))
        output.commit()
        before = {contact.id: contact.site for contact in output.manager.ranked()}
    with watching(one_dive, tmp_path / "out") as output:
        output.manager.settle()
        assert {contact.id: contact.site for contact in output.manager.ranked()} == before
        assert output.manager.gone == [cards(one_dive)["c"]["id"]]


def test_a_folder_that_is_no_site_is_refused_before_anything_is_written(tmp_path):
    with pytest.raises(OutputError, match="is not a site"):
        watching(tmp_path, tmp_path / "out")
    assert not list(tmp_path.iterdir())


def sweep(output, day, changes, bias_m):
    """A sidescan line, with changes by their kind and their place in the baseline."""
    manager, start_s = output.manager, day * 86_400
    for second in range(40):
        manager.navigate(odometry(start_s + second, (second, 0, -15)))
        manager.navigate(fix(start_s + second, second + bias_m, 0))
    origin = fix(0, 0, 0)
    earth = EarthTransform(LocalPlane(origin.latitude, origin.longitude), PlanarTransform(), 0.5)
    found = []
    for kind, east_m in changes:
        box = SeabedBox.square((east_m, 15, -20), 1.5, 0.3)
        found.append(replace(observation(box, kind=kind, baseline=earth.locate(box)), log_odds=3.0))
    nothing = Cells(0, 0, np.zeros((0, 0), np.uint8))
    manager.add(SwathResult((start_s + 39) * SECOND_NS, "port", nothing, observations=tuple(found)))
    manager.settle()
    output.finish()


def test_a_sidescan_change_is_known_by_its_place_in_the_baseline_and_gone_when_it_disappears(tmp_path):
    with closing(OutputFolder(tmp_path / "site/dives/one", "one", settings())) as output:
        sweep(output, 1, [("appeared", 5), ("appeared", 20)], 0)
    add_to_site(tmp_path / "site")
    ids = {round(contact["map_x_m"]): contact["id"] for contact in contacts(tmp_path / "site")}
    with watching(tmp_path / "site", tmp_path / "out") as output:
        sweep(output, 2, [("appeared", 5), ("disappeared", 20), ("appeared", 35)], 8)
        assert output.manager.gone == [ids[20]]
    found = {round(contact["map_x_m"]): contact for contact in contacts(tmp_path / "out")}
    assert found[5]["site_id"] == ids[5]
    assert found[35]["site_status"] == "new"
