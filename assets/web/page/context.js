// @ts-check
// The render context of the lab's own page. Only modules that an embedded figure never calls import it.

import { RenderContext } from "../figure/render_context.js";

export const pageContext = new RenderContext(document.documentElement, document);
