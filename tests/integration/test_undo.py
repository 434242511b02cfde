"""Every loss of user data is reported and can be undone. Links reproduce non-private state."""

import numpy as np
import pytest

from gibbslab.app.datasets.pictures import USER_PICTURE_PREFIX
from gibbslab.app.engine import url_codec
from gibbslab.app.session.requests import find_upload_control
from gibbslab.app.state.context import Context, HostCapabilities
from gibbslab.app.state.limits import Limits
from gibbslab.app.state.store import serialize_entry
from pages import HeadlessPage, create_png

TABLE = b"x,y\n1,2\n2,3\n3,5\n4,4\n"


def upload_pictures(link="tab=hopfield", count=2):
    return HeadlessPage(link).upload_files(
        "add", *((f"{k}.png", create_png(k)) for k in range(count))
    )


def draw_cue():
    return HeadlessPage("tab=hopfield&cue=drawing").send_pointer_event(
        "cue", "paint", path=[[0, 0], [1, 1]]
    )


def get_gallery_key(page, index):
    return page.result.tables["gallery"]["key"][index]


LOSSES = {
    "shipped picture": (
        upload_pictures,
        lambda p: p.send_pointer_event("gallery", "remove", key="1"),
    ),
    "own picture": (
        upload_pictures,
        lambda p: p.send_pointer_event("gallery", "remove", key=get_gallery_key(p, -1)),
    ),
    "in SDM": (
        lambda: upload_pictures("tab=sdm&view=memory&hard=1000"),
        lambda p: p.send_pointer_event("gallery", "remove", key=get_gallery_key(p, 0)),
    ),
    "all pictures": (
        lambda: upload_pictures().set_values(set="own"),
        lambda p: p.click_button("remove-own"),
    ),
    "everything": (upload_pictures, lambda p: p.send_message("erase")),
    "strokes": (draw_cue, lambda p: p.click_button("wipe")),
    "text": (lambda: HeadlessPage("tab=attention#text=Mine"), lambda p: p.click_button("examples")),
    "table": (
        lambda: HeadlessPage("tab=kernel").upload_files("table", ("a.csv", TABLE)),
        lambda p: p.upload_files("table", ("b.csv", TABLE + b"5,9\n")),
    ),
    "point": (
        lambda: HeadlessPage("tab=kernel"),
        lambda p: p.send_pointer_event("fit", "remove points", index=3),
    ),
    "edits": (lambda: HeadlessPage("tab=kernel&removed=1"), lambda p: p.click_button("undo")),
    "memory": (
        lambda: HeadlessPage("tab=hopfield&view=landscape"),
        lambda p: p.click_button("drop-point"),
    ),
    "plane": (
        lambda: HeadlessPage("tab=hopfield&view=landscape&points=0,1,1,0"),
        lambda p: p.click_button("reset-points"),
    ),
    "level": (
        lambda: HeadlessPage("tab=attention&view=levels"),
        lambda p: p.click_button("remove"),
    ),
    "trial": (
        lambda: HeadlessPage("tab=attention&view=levels&trial=0,0,1"),
        lambda p: p.click_button("relax"),
    ),
    "flips": (
        lambda: HeadlessPage("tab=connections&view=network&flipped=3"),
        lambda p: p.click_button("unflip"),
    ),
    "target": (
        lambda: HeadlessPage("tab=connections&view=training"),
        lambda p: p.send_pointer_event("plane", "remove targets", index=1),
    ),
    "by a scene": (
        lambda: HeadlessPage("tab=sdm&n=100"),
        lambda p: p.send_message("link", link="tab=sdm&distance=0", scope="scene"),
    ),
    "by Back": (
        lambda: HeadlessPage("tab=attention#text=Mine"),
        lambda p: p.send_message("link", link="tab=attention", scope="tab"),
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", LOSSES)
def test_loss_is_reported_and_can_be_undone(name):
    create_page, cause_loss = LOSSES[name]
    page = create_page()
    blobs = page.get_blobs()
    before = page.link, page.result.summary
    loss = cause_loss(page).reply["loss"]
    assert loss["text"].endswith(".")
    assert (page.link, page.result.summary, len(page.context.store)) != (*before, len(blobs))
    page.apply_undo(loss, blobs)
    assert (page.link, page.result.summary, page.notices) == (*before, [])


def test_repeated_removal_removes_one_picture():
    page = upload_pictures(count=3)
    for key in [get_gallery_key(page, 14)] * 2 + ["0"] * 2:
        page.send_pointer_event("gallery", "remove", key=key)
    names = page.result.tables["gallery"]["name"]
    assert (len(names), names[0], names[-2:]) == (15, "cat", ("1.png", "2.png"))


def test_picture_keys_are_unique_across_pages_and_ordered_by_age():
    context = Context(HostCapabilities(is_interactive=True))
    context.store.update(
        {
            f"{USER_PICTURE_PREFIX}000000007": {
                "name": "old",
                "pixels": np.eye(128, dtype=np.uint8) * 255,
            }
        }
    )
    first, second = (HeadlessPage("tab=hopfield", context.copy_for_export()) for _ in range(2))
    for page in first, second:
        page.upload_files("add", ("new.png", create_png(0)))
    assert len({*first.context.store, *second.context.store}) == 3
    assert first.result.tables["gallery"]["name"][-2:] == ("old", "new.png")


def test_upload_reaches_its_view_after_navigation():
    page = (
        HeadlessPage("tab=hopfield")
        .open_view("hopfield", "landscape")
        .set_values(beta=3)
        .open_view("sdm")
    )
    page.controller.load_files(
        find_upload_control("upload/hopfield/recall/do:add"),
        [(f"{k}.png", create_png(k)) for k in range(40)],
    )
    assert len(page.send_message("refresh").reply["entries"]) == 40
    assert (page.app_state.view.id, page.open_view("hopfield").state.beta) == ("balls", 3)
    assert page.open_view("hopfield", "recall").result.summary.count("recalls “39.png”") == 3
    assert page.app_state.get_beta_ratio() == pytest.approx(1)


def test_remove_all_pictures_includes_copies_and_rejected_entries():
    page = (
        upload_pictures()
        .cross_bridge("sdm")
        .open_view("hopfield")
        .cross_bridge("attention")
        .open_view("hopfield")
    )
    page.context.store.rejected_names.add(f"{USER_PICTURE_PREFIX}5")
    assert "(3)" in page.send_message("refresh").reply["controls"]["do:remove-own"]["label"]
    erased_prefixes = page.click_button("remove-own").reply["erasedPrefixes"]
    assert set(erased_prefixes) == {USER_PICTURE_PREFIX, "sdm/memories", "attention/memories"}
    assert not page.context.store and not page.context.store.rejected_names
    assert page.open_view("sdm", "balls").state.set == "photos"


def test_pictures_rejected_by_quota_can_be_removed():
    page = HeadlessPage(
        "tab=hopfield", Context(HostCapabilities(Limits(data_mb=1), is_interactive=True))
    )
    blob = serialize_entry({"pixels": np.zeros(2_000_000, np.uint8)})
    page.controller.restore_entries({f"{USER_PICTURE_PREFIX}1": blob})
    assert USER_PICTURE_PREFIX in page.click_button("remove-own").reply["erasedPrefixes"]


def test_scene_sets_only_its_tab_and_next_scene_reports_no_loss():
    page = HeadlessPage("tab=sdm&n=100&kernel.count=77&lattice.size=64#attention.text=Mine")
    page.send_message("link", link="tab=lattice&temperature=0.5", scope="scene")
    assert page.reply["loss"]["text"] == "This scene replaced what you had set in Lattice gas."
    assert (
        not page.set_values(mu=-1)
        .send_message("link", link="tab=lattice", scope="scene")
        .reply["loss"]
    )
    states = page.app_state.states
    assert (states["sdm"].n, states["kernel"].count, states["attention"].text) == (100, 77, "Mine")


def test_back_restores_one_tab_and_keeps_other_tabs():
    page = HeadlessPage("tab=lattice&temperature=0.45")
    before = page.link
    assert page.open_view("attention").view["view"]["isHistoryStep"]
    page.set_values(text="Mine", beta=1.0).send_message("link", link=before, scope="tab")
    assert (page.state.temperature, page.view["view"]["isHistoryStep"]) == (0.45, False)
    assert (page.open_view("attention").state.text, page.state.beta) == ("Mine", 1.0)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("link", "target_tab"),
    [
        ("tab=hopfield&set=letters&memory=5&cue=mask&beta=4", "attention"),
        ("tab=hopfield&set=fashion&size=32&sdm.hard=1000", "sdm"),
        ("tab=attention&example=bank&layer=1&query=4", "hopfield"),
        ("tab=attention&example=ice&head=7&beta=0.4", "kernel"),
        ("tab=sdm&n=1000&radius=451", "attention"),
        ("tab=sdm&n=1000&radius=451", "kernel"),
    ],
)
def test_link_reproduces_bridged_view_of_bundled_data(link, target_tab):
    sender = HeadlessPage(link).cross_bridge(target_tab)
    # The recipient's store already holds other pictures and bridge payloads.
    populated_page = (
        upload_pictures().cross_bridge("attention").open_view("hopfield").cross_bridge("sdm")
    )
    populated_page.open_view("attention").set_values(source="text").cross_bridge(
        "kernel"
    ).open_view("attention").cross_bridge("hopfield")
    for shared_link in sender.link, url_codec.serialize_url(sender.app_state, all_tabs=False):
        for recipient in (
            HeadlessPage(shared_link),
            HeadlessPage(shared_link, populated_page.context.copy_for_export()),
        ):
            assert (recipient.result.summary, recipient.notices) == (sender.result.summary, [])


def test_link_reproduces_chained_bridges():
    sender = HeadlessPage("tab=sdm&radius=5").cross_bridge("attention").cross_bridge("hopfield")
    recipient = HeadlessPage(sender.link)
    assert (recipient.result.summary, recipient.notices) == (sender.result.summary, [])


@pytest.mark.parametrize(
    "create_page",
    [
        lambda: upload_pictures().cross_bridge("attention"),
        lambda: draw_cue().cross_bridge("attention"),
        lambda: upload_pictures(),
        lambda: upload_pictures(count=4).set_values(set="own"),
        lambda: HeadlessPage("tab=kernel").upload_files("table", ("a.csv", TABLE)),
    ],
)
def test_link_needing_user_data_gives_notice_only_without_it(create_page):
    sender = create_page()
    (notice,) = HeadlessPage(sender.link).notices
    assert "stayed in" in notice and "browser" in notice
    reopened_page = HeadlessPage(sender.link, sender.context.copy_for_export())
    assert (reopened_page.result.summary, reopened_page.notices) == (sender.result.summary, [])


def test_recipient_pictures_are_not_substituted_for_missing_data():
    link = upload_pictures().cross_bridge("attention").link
    recipient = HeadlessPage("tab=hopfield").upload_files(
        "add", *((f"{k}.png", create_png(9 + k)) for k in range(2))
    )
    page = HeadlessPage(link, recipient.cross_bridge("attention").context)
    assert page.state.source == "text" and "own data" in page.notices[0]


def test_repeated_tap_at_same_position_adds_one_point():
    page = (
        HeadlessPage("tab=kernel")
        .send_pointer_event("fit", "tap", x=0.5, y=1)
        .send_pointer_event("fit", "tap", x=0.5, y=1)
    )
    assert page.result.numbers["points"] == 41
