// @ts-check
// Entry point: the static site's page, whose sessions run in a web worker.

import { PageController } from "./page/page_controller.js";
import { SiteSession } from "./site/site_session.js";
import { isEvalAllowed, POLICY_MESSAGE } from "./site/support.js";

const page = new PageController((controller) => new SiteSession(controller));
if (isEvalAllowed()) page.session.open();
else page.showConnectionError(POLICY_MESSAGE);
