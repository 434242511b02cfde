// @ts-check
// The tools in the page's header: lessons, Share, Present and the theme.

import { EditorLauncher } from "../editor/entry.js";
import { LessonController } from "../lessons/lesson_controller.js";
import { LessonPanel } from "../lessons/lesson_panel.js";
import { progressStore } from "../lessons/progress.js";
import { openShare } from "../share/share.js";
import { Presenter } from "../slides/presenter.js";
import { chosenTheme } from "../storage/slots.js";
import { icon } from "../util/dom.js";
import { pageKeys } from "./address.js";
import { pageContext } from "./context.js";

export class Shell {
  /** @param {import("./page_controller.js").PageController} page */
  constructor(page) {
    const { root } = pageContext;
    /** @param {string | undefined} theme */
    const setTheme = (theme) => {
      root.dataset.theme = theme;
      page.sendMessage({ type: "theme", theme });
    };
    this.editorLauncher = new EditorLauncher(page); // first, because the address may name the draft
    this.lessons = new LessonController(progressStore, (link) => page.openLink(link, "scene"));
    this.lessonPanel = new LessonPanel(page, this.lessons);
    new Presenter(page, this.lessonPanel, setTheme);
    pageContext.getElement("share").onclick = () => page.figure && openShare(page);
    pageContext.getElement("theme").append(icon("theme"));
    pageContext.getElement("theme").onclick = () => {
      const theme = root.dataset.theme === "dark" ? "light" : "dark";
      if (pageKeys.theme) pageKeys.theme = theme;
      setTheme(theme);
      root.dataset.usualTheme = theme;
      chosenTheme.set(theme);
    };
  }
}
