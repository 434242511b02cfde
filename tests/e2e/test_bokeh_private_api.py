"""The private APIs of BokehJS and Panel that assets/web/panes/bokeh.js depends on."""

PRIVATE_APIS = [
    'Bokeh.require("document").Document.from_json',
    'Bokeh.require("document").documents.includes',
    'Bokeh.require("models/ranges/range1d").Range1d',
    'Bokeh.require("models/tickers/fixed_ticker").FixedTicker',
    'Bokeh.require("core/util/ndarray").ndarray',
    'Bokeh.require("client/connection").pull_session',
    'Bokeh.Models["panel.models.comm_manager.CommManager"].prototype.process_events',
    "Bokeh.embed.add_document_standalone",
    "view.model.document._cancel_recompute_all_models",
    "view._update_bbox",
    "view.frame.x_scale.invert",
    "view.frame.bbox.contains",
    "view.repainted.connect",
    "view.axis_views[0]._major_label_views.clear",
    'view.export("png").canvas.toDataURL',
    'view.export("svg").ctx.get_serialized_svg',
]


def test_private_apis_used_by_adapter_exist(open_page):
    page = open_page("tab=kernel").page
    view_declaration = 'const { view } = GibbsLab.page.figure.stage.panes.get("fit").drawing'
    js_types = {
        api: page.evaluate(
            f"() => {{ {view_declaration}; try {{ return typeof {api} }} catch {{}} }}"
        )
        for api in PRIVATE_APIS
    }
    assert [api for api, js_type in js_types.items() if js_type != "function"] == []
