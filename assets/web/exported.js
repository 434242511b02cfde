// @ts-check
// Entry point: an exported page, which replays one recording.

import { reportHeight } from "./figure/figure.js";
import { FigureController } from "./figure/figure_controller.js";
import { pageContext } from "./page/context.js";
import { forFigures } from "./panes/plot.js";
import { createInlineRecording } from "./transport/archive.js";
import { ReplayTransport } from "./transport/replay_transport.js";

const page = new FigureController(pageContext, document.body, { live: false });
Object.assign(window, { GibbsLab: { ...forFigures, page } });
page.session = new ReplayTransport((reply) => {
  page.handleReply({ ...reply, result: { ...reply.result, notices: [] } });
  page.updateBusyState();
  pageContext.getElement("remarks").textContent = reply.result.notices.join(" ");
});
page.session.openRecording(createInlineRecording(pageContext.getElement("recording").textContent)).then(reportHeight);
