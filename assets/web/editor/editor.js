// @ts-check
// The lesson editor: a panel beside the live figure. It connects the draft, the outline, the scene form and Python.
import { el } from "../util/dom.js";
import { getSelectionKeys, replaceLinkKeys } from "../share/selection.js";
import { Draft, createKey } from "./draft.js";
import styles from "./editor.css";
import { renderButton, setOrDeleteKey, renderButtonRow, renderIconButton } from "./fields.js";
import { openFile, saveFile } from "./files.js";
import { renderOutline } from "./outline.js";
import { buildLessonRequest, buildSceneRequest, PythonClient, decodeNumbers } from "./python_client.js";
import { FeedbackController } from "./feedback.js";
import { renderSceneForm } from "./scene_form.js";

/** @typedef {import("./draft.js").Table} Table */
/** @typedef {import("./draft.js").Lesson} Lesson */

const MAX_SCENE_COUNT = 200;
const WAITING_MESSAGE = "Waiting for the lab. You can go on writing.";

export class Editor {
  /** The key of the open scene. If it matches no scene, the outline is shown. */
  #sceneKey = "";
  isRecording = false;
  /** The lesson's JSON when it was last saved to a file. */
  lastSavedJson = "";
  lessonList = /** @type {import("../lessons/library.js").LessonEntry[]} */ ([]);
  feedback = new FeedbackController(this);
  #statusText = "";
  #header = el("div.sheet-head");
  #form = el("div.form");
  #footer = el("div.foot");
  #status = el("p.note", { role: "status" });
  #previewPanel = el("div.proof", {}, el("p.note", {}, "Preview, with the answer revealed"), this.feedback.preview);
  #formPanel = el("div.desk", {}, this.#header, this.#form, this.feedback.warning, this.#status, this.#footer);
  node = el("aside", { id: "editor", "aria-label": "My lesson", hidden: true }, this.#formPanel, this.#previewPanel);

  /**
   * @param {any} page
   * @param {import("./entry.js").PageServices} services
   */
  constructor(page, services) {
    this.page = page;
    this.services = services;
    this.draft = new Draft(() => this.renderPanel());
    this.pythonClient = new PythonClient(page, services, () => this.showStatus(this.#statusText));
    document.head.append(el("style", {}, styles));
    document.querySelector("main")?.prepend(this.node);
    this.#form.addEventListener("focusin", () => this.feedback.scrollToFocusedField());
    this.node.addEventListener("drop", (/** @type {DragEvent} */ event) => {
      if (!event.dataTransfer?.files.length) return;
      event.preventDefault();
      event.stopPropagation();
      openFile(this, event.dataTransfer.files[0]);
    });
    addEventListener("keydown", ({ key, ctrlKey, metaKey }) => {
      const keepButton = this.node.offsetParent && this.node.querySelector("[data-field=Keep]");
      if (keepButton && key === "Enter" && (ctrlKey || metaKey)) keepButton.click();
    });
    addEventListener("beforeunload", (event) => {
      if (this.draft.storageError && this.lastSavedJson !== JSON.stringify(buildLessonRequest(this.lesson).lesson))
        event.preventDefault();
    });
    services.fetchLessonList().then(
      (lessonList) => {
        this.lessonList = lessonList;
        if (!this.scene) this.renderPanel();
      },
      () => {}, // the page has reported the error, and only other lessons' scenes need the list
    );
  }

  get lesson() {
    return this.draft.lesson;
  }

  get sceneIndex() {
    return this.lesson.scenes.findIndex(({ key }) => key === this.#sceneKey);
  }

  get scene() {
    return this.lesson.scenes[this.sceneIndex];
  }

  get focusedField() {
    const activeElement = document.activeElement;
    return (this.node.contains(activeElement) && activeElement?.getAttribute("data-field")) || undefined;
  }

  /** @param {Table} table */
  getSceneTitle({ title, use }) {
    if (use === undefined) return title.trim() || "Untitled";
    const [, id, sceneReference] = use.match(/^(.*)\/(.*)$/s) ?? [];
    const scenes = this.lessonList.find((lesson) => lesson.id === id)?.scenes ?? [];
    return (scenes[sceneReference - 1] ?? scenes.find(([scene]) => scene.endsWith(`/${sceneReference}`)))?.[1] ?? use;
  }

  // Opening and closing.

  /** Reopens the scene or outline that was open before a reload. */
  restorePosition() {
    this.#sceneKey = this.services.positionSlot.get() ?? "";
    this.node.hidden = false;
    this.renderPanel();
  }

  openPanel(key = "", field = "Add this figure") {
    if (this.page.shell.lessons.lesson) this.page.shell.lessons.closeLesson();
    if (this.services.pageKeys.present) document.getElementById("present")?.click();
    [this.#sceneKey, this.isRecording, this.node.hidden] = [key, false, false];
    this.showStatus("");
    this.#form.scrollTop = 0;
    this.renderPanel(field);
  }

  closePanel() {
    this.node.hidden = true;
    this.services.positionSlot.set(null);
    document.getElementById("lessons")?.focus();
  }

  /** @param {string} key */
  selectScene(key, field = "heading") {
    this.openPanel(key, field);
    this.showFigure();
  }

  // The figure.

  /** Returns the current figure's link with explicit `panes`, so that a later release shows the same panes. */
  async getCurrentFigureLink() {
    const { session, figure } = this.page;
    // The link stays valid after a disconnect, but a site's recording may differ from the requested settings.
    if (session.isRecorded) this.services.showNotice("The figure will be taken as soon as the lab has loaded.");
    if (session.isReady || session.isRecorded || !figure) await session.waitUntilIdle();
    const link = this.page.viewLink;
    return replaceLinkKeys(link, { panes: getSelectionKeys(link).panes ?? `${this.page.figure.view.subject}` }).slice(
      1,
    );
  }

  /** @param {string} link */
  isShowingView(link) {
    const [params, view] = [new URLSearchParams(link), this.page.figure?.view];
    return params.get("tab") === view?.tab && params.get("view") === view?.id;
  }

  /** Returns the open scene's links as parsed by Python, or null. An error shows a notice unless `isSilent`. */
  async fetchSceneLinks(isSilent = false) {
    const key = this.#sceneKey;
    const { lesson, mistake } = await this.pythonClient.sendCachedRequest(
      buildSceneRequest("figures", this.lesson, this.sceneIndex),
    );
    if (mistake && !isSilent) this.services.showNotice("First put right the mistake that this scene shows.");
    return (key === this.#sceneKey && lesson?.scenes.at(-1)) || null;
  }

  /** @param {"link" | "run"} linkKey */
  async showFigure(linkKey = "link") {
    const { key, table } = this.scene ?? {};
    const link = table && ((await this.fetchSceneLinks(true))?.[linkKey] ?? (/\btab=/.test(table.link) && table.link));
    if (link && key === this.#sceneKey) this.page.openLink(link, "scene");
  }

  // Changing the draft.

  /** @param {string} [link] */
  async addFigureScene(link) {
    const table = { title: "", link: link ?? (await this.getCurrentFigureLink()) };
    table.title = this.page.figure.view.title.replace(/^.*?: /, "");
    if (!this.appendScene(table, "title", Boolean(link))) return;
    /** @type {any} */ (document.activeElement).select?.();
  }

  /** @param {Table} table */
  appendScene(table, field = "heading", shouldShowFigure = true) {
    if (this.lesson.scenes.length >= MAX_SCENE_COUNT) {
      return this.services.showNotice(
        `A lesson may have at most ${MAX_SCENE_COUNT} scenes. Save this one, and start another.`,
      );
    }
    const key = createKey();
    this.draft.updateLesson(({ scenes }) => scenes.push({ key, table }));
    this.openPanel(key, field);
    if (shouldShowFigure) this.showFigure();
    return true;
  }

  /** @param {Lesson} lesson */
  replaceLesson(lesson) {
    const oldLesson = this.draft.replaceLesson(lesson);
    this.openPanel();
    if (!oldLesson.scenes.length) return;
    this.services.offerUndo(`“${oldLesson.head.title}” has been put away, under Earlier drafts.`, () => {
      this.draft.replaceLesson(this.draft.archivedLessons.find(({ key }) => key === oldLesson.key) ?? oldLesson);
      this.openPanel();
    });
  }

  /**
   * Applies `mutate` without rendering the form again.
   * @param {(lesson: Lesson) => void} mutate
   */
  editLessonText(mutate) {
    this.draft.updateLesson(mutate);
    this.showStatus("");
    this.feedback.refreshFeedback();
  }

  /** @type {(mutate: (lesson: Lesson) => void, field?: string) => void} */
  updateLesson(mutate, field) {
    this.draft.updateLesson(mutate);
    this.showStatus("");
    this.renderPanel(field);
  }

  /** @type {(mutate: (table: Table) => void) => (lesson: Lesson) => void} */
  #bindToScene(mutate) {
    const sceneKey = this.#sceneKey;
    return ({ scenes }) => {
      for (const { key, table } of scenes) if (key === sceneKey) mutate(table);
    };
  }

  /** @param {(table: Table) => void} mutate */
  editSceneText(mutate) {
    this.editLessonText(this.#bindToScene(mutate));
  }

  /** @type {(mutate: (table: Table) => void, field?: string) => void} */
  updateScene(mutate, field) {
    this.updateLesson(this.#bindToScene(mutate), field);
  }

  /**
   * `mutate` returns its inverse, so that Undo preserves later edits.
   * @type {(undoText: string, mutate: (lesson: Lesson) => (current: Lesson) => void, field?: string) => void}
   */
  updateWithUndo(undoText, mutate, field) {
    this.updateLesson((lesson) => {
      const undo = mutate(lesson);
      if (undoText)
        this.services.offerUndo(undoText, () =>
          this.updateLesson((currentLesson) => currentLesson.key === lesson.key && undo(currentLesson)),
        );
    }, field);
  }

  /** @type {(key: string, value: string, undoText: string, field?: string) => void} */
  setSceneField(key, value, undoText, field) {
    const oldValue = this.scene.table[key];
    const [applyValue, revertValue] = [value, oldValue].map((fieldValue) =>
      this.#bindToScene((table) => setOrDeleteKey(table, key, fieldValue)),
    );
    /** @param {Lesson} lesson */
    const mutate = (lesson) => {
      applyValue(lesson);
      return revertValue;
    };
    this.updateWithUndo(oldValue === value ? "" : undoText, mutate, field);
  }

  /** @type {(listKey: "choice" | "claim", index: number) => void} */
  removeSceneItem(listKey, index) {
    const removedItem = this.scene.table[listKey][index];
    const undo = this.#bindToScene((table) =>
      setOrDeleteKey(table, listKey, (table[listKey] ?? []).toSpliced(index, 0, removedItem)),
    );
    this.updateWithUndo(`Deleted the ${listKey} “${removedItem.text ?? removedItem.number}”.`, (lesson) => {
      this.#bindToScene((table) => setOrDeleteKey(table, listKey, table[listKey]?.toSpliced(index, 1)))(lesson);
      return undo;
    });
  }

  // Playing.

  /** Returns the draft in the format of the player and the article, or null if it cannot be played. */
  async fetchPlayableLesson() {
    if (!this.lesson.scenes.length) return null;
    const { lesson, mistake } = await this.pythonClient.sendCachedRequest(buildLessonRequest(this.lesson));
    if (mistake) {
      const scene = this.lesson.scenes[mistake.match(/^scene (\d+)/)?.[1] - 1];
      if (scene && !this.node.hidden) this.selectScene(scene.key);
      this.services.showNotice(
        scene ? "Your lesson cannot play until the mistake in this scene is put right." : mistake,
      );
      if (scene && this.node.hidden) this.openPanel(scene.key, "heading");
      return null;
    }
    // New scene ids keep a copy of a shipped lesson from counting as progress in the original.
    const scenes = decodeNumbers(lesson.scenes).map((/** @type {any} */ scene, /** @type {number} */ index) => ({
      ...scene,
      id: `${this.services.draftId}/${this.lesson.scenes[index]?.key}`,
    }));
    return { ...lesson, id: this.services.draftId, scenes };
  }

  async #playLesson(shouldPresent = false) {
    const [index, lesson, { lessons }] = [
      Math.max(this.sceneIndex, 0),
      await this.fetchPlayableLesson(),
      this.page.shell,
    ];
    if (!lesson) return;
    if (shouldPresent) document.getElementById("present")?.click();
    lessons.openScene(lesson, index);
    document.getElementById("forward")?.focus({ preventScroll: true });
    const handleLessonChange = () => {
      if (lessons.lesson) return;
      lessons.removeEventListener("change", handleLessonChange);
      if (this.node.hidden || this.services.pageKeys.present) return;
      this.renderPanel("Play");
      this.showFigure();
    };
    lessons.addEventListener("change", handleLessonChange);
  }

  // Rendering.

  /** @param {string} text */
  showStatus(text) {
    this.#statusText = text;
    this.#status.textContent = this.pythonClient.waitingCount ? WAITING_MESSAGE : text;
  }

  #renderHeader() {
    const [index, { scenes }] = [this.sceneIndex, this.lesson];
    /** @param {string} text */
    const renderHeading = (text) => el("h2", { tabindex: -1, "data-field": "heading" }, text);
    const closeButton = renderIconButton("close", "Close the editor", () => this.closePanel());
    if (!this.scene) return [renderHeading("My lesson"), closeButton];
    /** @type {(name: string, label: string, targetScene?: import("./draft.js").Scene) => HTMLElement} */
    const renderNavigationButton = (name, label, targetScene) =>
      renderIconButton(name, label, () => targetScene && this.selectScene(targetScene.key, label), {
        isDisabled: !targetScene,
      });
    return [
      renderButton("All scenes", () => this.openPanel("", `scene.${this.#sceneKey}`)),
      renderNavigationButton("left", "Previous scene", scenes[index - 1]),
      renderHeading(`${index + 1} of ${scenes.length}`),
      renderNavigationButton("right", "Next scene", scenes[index + 1]),
      closeButton,
    ];
  }

  /** @param {string} [field]  The `data-field` to focus. By default, the one that has the focus. */
  renderPanel(field = this.focusedField) {
    if (this.node.hidden) return;
    const [scrollTop, activeElement] = [this.#form.scrollTop, /** @type {any} */ (document.activeElement)];
    const selectionRange = field === this.focusedField &&
      activeElement.matches("textarea") && [activeElement.selectionStart, activeElement.selectionEnd];
    const isDisabled = !this.lesson.scenes.length;
    this.feedback.dynamicSections.clear();
    this.services.positionSlot.set(this.scene?.key ?? "outline");
    this.#header.replaceChildren(...this.#renderHeader());
    this.#form.replaceChildren(...(this.scene ? renderSceneForm(this) : renderOutline(this)).filter(Boolean));
    this.#footer.replaceChildren(
      renderButtonRow(
        renderButton("Play", () => this.#playLesson(), { kind: "action.primary", isDisabled }),
        renderButton("Present", () => this.#playLesson(true), { isDisabled }),
        renderButton("Save as a file", () => saveFile(this), { isDisabled }),
      ),
    );
    this.#previewPanel.hidden = !this.scene;
    this.feedback.refreshFeedback();
    this.#form.scrollTop = scrollTop;
    if (!field) return;
    const target = this.node.querySelector(`[data-field="${CSS.escape(field)}"]`);
    if (target) target.focus();
    else this.#header.querySelector("h2").focus();
    if (selectionRange) target?.setSelectionRange?.(...selectionRange);
  }
}
