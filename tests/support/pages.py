"""A page without a browser, which sends the page's messages directly to a SessionController."""

import io
import json

import numpy as np
from PIL import Image

from gibbslab.app.engine import transitions, updates, url_codec
from gibbslab.app.session.controller import SessionController
from gibbslab.app.session.requests import find_upload_control
from gibbslab.app.state.context import Context, HostCapabilities
from gibbslab.app.state.store import serialize_entry


def create_png(seed, size=48):
    """Return a PNG of smooth random colours that differs for each `seed`."""
    coarse_pixels = np.random.default_rng(seed).integers(0, 256, (6, 6, 3), np.uint8)
    file = io.BytesIO()
    Image.fromarray(coarse_pixels).resize((size, size), Image.Resampling.BICUBIC).save(file, "PNG")
    return file.getvalue()


class HeadlessPage:
    def __init__(self, link="", context=None):
        self.controller = SessionController(
            Context(HostCapabilities(is_interactive=True)) if context is None else context
        )
        self.context = self.controller.context
        self.send_message("link", link=link)

    def send_message(self, kind, **fields):
        self.controller.handle_message({"type": kind, **fields})
        self.view = self.controller.describe_new_view()
        self.reply = self.controller.build_reply()
        self.notices = self.reply["notices"]
        return self

    def open_view(self, tab, view=None):
        return self.send_message("open", tab=tab, view=view)

    def set_values(self, **values):
        return self.send_message("set", values=values)

    def click_button(self, button):
        return self.send_message("action", control=f"do:{button}")

    def send_pointer_event(self, pane, event, **fields):
        return self.send_message("pointer", pane=pane, event=event, **fields)

    def upload_files(self, control, *files):
        action = f"upload/{self.app_state.tab.id}/{self.app_state.view.id}/do:{control}"
        self.controller.load_files(find_upload_control(action), files)
        return self.send_message("refresh")

    def get_blobs(self):
        """Return the store's entries, serialized as the browser stores them."""
        return {name: serialize_entry(e) for name, e in self.context.store.items()}

    def apply_undo(self, loss, blobs=None, **fields):
        self.controller.restore_entries(blobs or {})
        for message in json.loads(json.dumps(loss["undo"])):
            self.controller.handle_message(message | fields)
        return self.send_message("refresh")

    def cross_bridge(self, target_tab):
        return self.send_message(
            "bridge", index=[b.to for b in self.app_state.view.bridges].index(target_tab)
        )

    @property
    def app_state(self):
        return self.controller.app_state

    @property
    def state(self):
        return self.app_state.state

    @property
    def link(self):
        return url_codec.serialize_url(self.app_state)

    @property
    def result(self):
        return self.app_state.view.compute_final_result(self.state, self.context)

    @property
    def temperature(self):
        return getattr(self.state, self.app_state.coupling.key)


class AppHolder:
    """Holds the latest `AppState` of a sequence of transitions, and forwards attributes to it."""

    def __init__(self, current):
        self.current = current

    def __getattr__(self, name):
        return getattr(self.current, name)

    def set_values(self, values, **options):
        self.current = transitions.set_values(self.current, values, **options)

    def open_view(self, tab, view=None):
        self.current = transitions.open_view(self.current, tab, view)

    def set_linked(self, is_linked):
        self.current = transitions.set_linked(self.current, is_linked)

    def apply_update(self, update, **options):
        self.current = updates.apply_update(self.current, update, **options)

    def cross_bridge(self, bridge, origin=""):
        self.current = updates.cross_bridge(self.current, bridge, origin)
