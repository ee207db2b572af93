"""The real contacts node, given a site."""

from dataclasses import replace

import pytest
from helpers import SHORT, contacts

pytest.importorskip("seafind_ros.msg", reason="the package is not built for ROS 2: use make test")
from seafind_ros.msg import ContactArray
from seafind_ros.srv import ListContacts
from visits import apply

from seafind_ros.campaign import run_campaign
from seafind_ros.core.records import SECOND_NS
from seafind_ros.review.verdicts import Judged
from seafind_ros.simulation.recording import write_bag
from seafind_ros.simulation.survey import Target
from seafind_ros.site.catalogue import Catalogue

BOX, RING = Target("box", 0.6, 0.1, 0.3), Target("ring", 2.0, -0.2, 0.4)
REMOVED, ADDED = Target("box", 3.4, 0.0, 0.45), Target("ring", 4.8, 0.1, 0.35)
EARLIER = replace(SHORT, targets=(BOX, RING, REMOVED), habitats=("sand",), line_length_m=5.5)
LATER = replace(EARLIER, targets=(BOX, RING, ADDED), bias_m=(0.2, -0.15))


def test_the_nodes_tell_new_from_known_and_never_offer_what_was_rejected(rig, tmp_path):
    site = tmp_path / "site"
    write_bag(EARLIER, tmp_path / "earlier")
    run_campaign([tmp_path / "earlier"], site)
    box, ring, removed = (one["id"] for one in sorted(contacts(site), key=lambda one: one["longitude"]))
    apply(site, Judged(dive=Catalogue(site).id, id=box, verdict="rejected"))

    rig.start("camera_anomaly")
    rig.start("contacts", contacts__site=site)
    published = rig.listen(ContactArray, "contacts")
    feed = rig.feed(LATER)
    feed.finish()

    def listed():
        return sorted(rig.call(ListContacts, "contacts/list", all=True).contacts, key=lambda one: one.seabed.centre.x)

    # The last pass is over only after a silence, and the dive's time stands still unless it is moved on.
    rig.until(lambda: rig.health("contacts").get("frames") == "20")
    feed.pacer.advance(60 * SECOND_NS)
    rig.until(lambda: len(listed()) > 2 and all(contact.site_status != "unsure" for contact in listed()))
    assert [contact.site_status for contact in listed()] == ["known", "known", "new"]
    assert [contact.site_id for contact in listed()] == [box, ring, 0]
    assert listed()[0].state == "dismissed"
    assert {one.id for message in published for one in message.contacts if one.site_status == "new"} <= {listed()[2].id}
    rig.until(lambda: rig.health("contacts").get("gone") == str(removed))
